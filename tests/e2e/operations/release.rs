//! What `deploy/release` builds, used as its users would, and the workflows and the action around it.

use std::{fs, path::Path};

use tempfile::TempDir;

use super::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// From the binary under test. All parts, unless some are named.
pub(super) fn build(parts: &[&str]) -> TempDir {
    let out = tempfile::tempdir().unwrap();
    let mut script = isolated("python3");
    script.arg(repository().join("deploy/release")).args(parts).arg("--out").arg(out.path());
    script.args([
        "--binary",
        env!("CARGO_BIN_EXE_podledger"),
        "--gzip-level",
        "1",
        "--image",
        "images.example.com/podledger",
    ]);
    script.finish().ok();
    out
}

fn shell(folder: &Path, script: &str) -> String {
    isolated("bash").current_dir(folder).args(["-euo", "pipefail", "-c", script]).finish().ok().stdout
}

fn json_at(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn the_archive_the_plug_in_the_image_and_the_action_work() {
    let out = build(&[]);
    let (dist, elsewhere) = (out.path(), tempfile::tempdir().unwrap());
    assert_eq!(shell(dist, "sha256sum --check SHA256SUMS").matches(": OK").count(), 4);
    let here = elsewhere.path();

    let platform = &json_at(&dist.join("podledger.yaml"))["spec"]["platforms"][0];
    let archive = string(&platform["uri"]).strip_prefix("file://").unwrap();
    assert!(fs::read_to_string(dist.join("SHA256SUMS")).unwrap().contains(string(&platform["sha256"])));
    shell(
        here,
        &format!(
            "tar -xzf {archive}; mkdir plugins; ln -s ../podledger plugins/kubectl-podledger; bash -n completions/podledger.bash"
        ),
    );
    assert!(shell(here, "./podledger --version").starts_with(&format!("podledger {VERSION} (commit ")));
    assert!(
        shell(here, "PATH=$PWD/plugins:$PATH kubectl podledger fix --help").contains("Usage: kubectl podledger fix")
    );
    assert!(fs::read_to_string(here.join("man/podledger-check.1")).unwrap().contains(r"\-\-baseline"));

    shell(here, &format!("mkdir layout root; tar -xf {}/*.oci.tar -C layout", dist.display()));
    let blob = |descriptor: &Value| here.join("layout/blobs").join(string(&descriptor["digest"]).replace(':', "/"));
    let manifest = json_at(&blob(&json_at(&here.join("layout/index.json"))["manifests"][0]));
    let (config, layer) = (json_at(&blob(&manifest["config"]))["config"].take(), blob(&manifest["layers"][0]));
    let listing = shell(here, &format!("tar --numeric-owner -xvvzpf {} -C root", layer.display()));
    let not_roots: Vec<_> = listing.lines().filter(|line| !line.contains(" 0/0 ")).collect();
    assert!(
        matches!(not_roots[..], [only] if only.starts_with("drwxr-xr-x 65532/65532") && only.ends_with(" data/")),
        "{listing}"
    );
    assert_eq!((&config["User"], &config["WorkingDir"]), (&json!("65532:65532"), &json!("/data")));
    // The folder keeps the owner that the image gave it, as that of an anonymous volume does.
    let mut container = isolated("bash");
    container
        .arg(repository().join("tests/tools/bare-root"))
        .arg(here.join("root"))
        .arg(format!("rw:{}/root/data:/data", here.display()));
    container.args(["--", string(&config["Entrypoint"][0]), "scan", "--db", "/data/podledger.db", "--from", "-"]);
    container.finish_with_input(&fs::read(&capture("t5")[0]).unwrap()).ok();
    assert!(here.join("root/data/podledger.db").exists());

    let action: Value = serde_saphyr::from_str(&fs::read_to_string(repository().join("action.yml")).unwrap()).unwrap();
    shell(here, &format!("mkdir -p releases temp; ln -s {} releases/v{VERSION}", dist.display()));
    let step = |number: usize| {
        let mut bash = isolated("bash");
        bash.args(["-eo", "pipefail", "-c", string(&action["runs"]["steps"][number]["run"])]).current_dir(repository());
        bash
    };
    let releases = format!("file://{}/releases", here.display());
    let mut install = step(0);
    install
        .env("RELEASES", releases)
        .env("REF", format!("v{VERSION}"))
        .env("RUNNER_TEMP", here.join("temp"))
        .env("GITHUB_PATH", here.join("path"));
    install.finish().ok();
    let path = format!("{}:{}", fs::read_to_string(here.join("path")).unwrap().trim(), std::env::var("PATH").unwrap());
    fs::write(
        here.join("a pod.yaml"),
        "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: b}]}}",
    )
    .unwrap();
    let checked = step(1)
        .current_dir(here)
        .env("PATH", path)
        .envs([("PATHS", "a pod.yaml\n"), ("FAIL_ON", "warning"), ("NAMESPACE", "shop")])
        .finish();
    assert!(
        checked.code == Some(1)
            && checked.stdout.starts_with("::warning file=a pod.yaml,line=1,title=no-requests in shop/"),
        "{checked:?}"
    );
}

/// BuildKit's `--chown` leaves a folder as it is if an earlier instruction has made it.
#[test]
fn the_dockerfile_makes_the_data_folder_only_with_its_owner() {
    let root = tempfile::tempdir().unwrap();
    isolated("sh").arg(repository().join("deploy/image-root")).arg("/bin/true").arg(root.path()).finish().ok();
    assert!(root.path().join("tmp").exists() && !root.path().join("data").exists());
    let dockerfile = fs::read_to_string(repository().join("deploy/Dockerfile")).unwrap();
    let first = dockerfile.lines().find(|line| !line.starts_with('#') && line.contains("/data"));
    assert_eq!(first, Some("COPY --from=build --chown=65532:65532 /empty /data"));
}

#[test]
fn the_workflows_and_the_recipes_pass_actionlint() {
    let workflows = fs::read_dir(repository().join(".github/workflows"))
        .unwrap()
        .map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap());
    let docs = fs::read_to_string(repository().join("docs/ci.md")).unwrap();
    let recipes =
        docs.split("```").filter_map(|block| block.strip_prefix("yaml\n")).filter(|block| block.contains("runs-on"));
    let all: Vec<String> = workflows.chain(recipes.map(str::to_owned)).collect();
    assert_eq!(all.len(), 4);
    for workflow in all {
        isolated("actionlint").arg("-").finish_with_input(workflow.as_bytes()).ok();
    }
}
