//! Stands in for the kubelet: runs an admitted pod's container from the image's root, with the pod's own
//! arguments, variables, volumes and token. Only the server's address is replaced, to stay on loopback.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use tempfile::TempDir;

use super::*;
use crate::control_plane::ControlPlane;

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Kubelet<'a> {
    plane: &'a ControlPlane,
    folder: TempDir,
    port: u16,
}

impl<'a> Kubelet<'a> {
    pub fn new(plane: &'a ControlPlane) -> Self {
        let kubelet = Self { plane, folder: tempfile::tempdir().unwrap(), port: free_port() };
        let root = kubelet.folder.path().join("root");
        let mut lay_out = Command::new("sh");
        lay_out
            .arg(repository().join("deploy/image-root"))
            .arg(env!("CARGO_BIN_EXE_podledger"))
            .arg(&root)
            .finish()
            .ok();
        fs::write(root.join("etc/hosts"), "127.0.0.1 localhost\n").unwrap();
        kubelet
    }

    /// Waits until a pod of this component is admitted.
    pub fn pod(&self, namespace: &str, component: &str) -> Value {
        let selector = format!("--selector=app.kubernetes.io/component={component}");
        wait_for(component, || items(&self.plane.get(&["pods", "-n", namespace, &selector])["items"]).first().cloned())
    }

    pub fn secret(&self, namespace: &str, name: &str, key: &str) -> Option<String> {
        let secret = self.plane.get(&["secret", "-n", namespace, name]);
        Some(String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).unwrap()).unwrap())
    }

    /// Leaves a file on a claim's volume, as an earlier pod would have.
    pub fn put_on_claim(&self, namespace: &str, claim: &str, name: &str, content: &[u8]) {
        let file = self.volume(string(&self.plane.get(&["pvc", "-n", namespace, claim])["metadata"]["uid"])).join(name);
        fs::write(&file, content).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o666)).unwrap();
    }

    pub fn serve(&self, pod: &Value) -> Served {
        Served::from_command(&mut self.run(pod), tempfile::tempdir().unwrap())
    }

    pub fn run(&self, pod: &Value) -> Command {
        self.exec(pod, &items(&pod["spec"]["containers"][0]["args"]).iter().map(string).collect::<Vec<_>>())
    }

    /// As `kubectl exec POD -- podledger ARGUMENTS`.
    pub fn exec(&self, pod: &Value, arguments: &[&str]) -> Command {
        let mut command = Command::new("/bin/bash");
        command.arg(repository().join("tests/tools/bare-root")).arg(self.folder.path().join("root"));
        command.args(self.mounts(pod)).args(["--", "podledger"]).args(arguments);
        let kubeconfig = fs::read_to_string(self.plane.kubeconfig()).unwrap();
        let api_port = kubeconfig.split_once("127.0.0.1:").unwrap().1.split('"').next().unwrap();
        command.env_clear().env("PATH", "/usr/local/bin").env("HOME", "/data").envs(self.variables(pod));
        command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", api_port);
        command
    }

    fn variables(&self, pod: &Value) -> BTreeMap<String, String> {
        let namespace = string(&pod["metadata"]["namespace"]);
        let mut variables = BTreeMap::<String, String>::new();
        for variable in items(&pod["spec"]["containers"][0]["env"]) {
            let source = &variable["valueFrom"]["secretKeyRef"];
            let value = match variable["value"].as_str() {
                Some(text) => Some(
                    variables
                        .iter()
                        .fold(text.to_owned(), |text, (name, value)| text.replace(&format!("$({name})"), value)),
                ),
                None => self.secret(namespace, string(&source["name"]), string(&source["key"])),
            };
            assert!(value.is_some() || source["optional"] == true, "the Secret lacks {source}");
            variables.extend(value.map(|value| (string(&variable["name"]).to_owned(), value)));
        }
        if let Some(listen) = variables.get_mut("PODLEDGER_LISTEN") {
            assert_eq!(*listen, format!("0.0.0.0:{}", pod["spec"]["containers"][0]["ports"][0]["containerPort"]));
            *listen = format!("127.0.0.1:{}", self.port);
        }
        if let Some(url) = variables.get_mut("PODLEDGER_PUSH").filter(|url| url.contains(".svc")) {
            *url = self.through_service(url);
        }
        variables
    }

    /// Checks that the Service in this address leads to the server's port, and returns the way there.
    fn through_service(&self, address: &str) -> String {
        let url: url::Url = address.parse().unwrap();
        let [name, namespace, "svc"] = url.host_str().unwrap().split('.').collect::<Vec<_>>()[..] else {
            panic!("{url}")
        };
        let service = &self.plane.get(&["service", "-n", namespace, name])["spec"];
        let labels =
            service["selector"].as_object().unwrap().iter().map(|(key, value)| format!("{key}={}", string(value)));
        let pods = self.plane.get(&["pods", "-n", namespace, "--selector", &labels.collect::<Vec<_>>().join(",")]);
        let [server] = items(&pods["items"]) else { panic!("the Service must select one pod") };
        assert_eq!(service["ports"][0]["port"], url.port_or_known_default().unwrap());
        assert_eq!(service["ports"][0]["targetPort"], server["spec"]["containers"][0]["ports"][0]["name"]);
        format!("http://localhost:{}{}", self.port, url.path())
    }

    fn mounts(&self, pod: &Value) -> Vec<String> {
        let (spec, namespace) = (&pod["spec"], string(&pod["metadata"]["namespace"]));
        let own = |volume: &str| self.volume(&format!("{}-{volume}", string(&pod["metadata"]["uid"])));
        let mut mounts = Vec::new();
        for mount in items(&spec["containers"][0]["volumeMounts"]) {
            let volume = items(&spec["volumes"]).iter().find(|volume| volume["name"] == mount["name"]).unwrap();
            let folder = match volume["persistentVolumeClaim"]["claimName"].as_str() {
                Some(claim) => {
                    self.volume(string(&self.plane.get(&["pvc", "-n", namespace, claim])["metadata"]["uid"]))
                }
                None => own(string(&volume["name"])),
            };
            if let Some(name) = volume["configMap"]["name"].as_str() {
                for (file, content) in
                    self.plane.get(&["configmap", "-n", namespace, name])["data"].as_object().unwrap()
                {
                    write_readable(&folder.join(file), string(content));
                }
            }
            let mode = if mount["readOnly"] == true { "ro" } else { "rw" };
            mounts.push(format!("{mode}:{}:{}", folder.display(), string(&mount["mountPath"])));
        }
        if spec["automountServiceAccountToken"] != false {
            let folder = own("account");
            let mut request =
                self.plane.kubectl(&["create", "token", "-n", namespace, string(&spec["serviceAccountName"])]);
            write_readable(&folder.join("token"), request.finish().ok().stdout.trim());
            write_readable(&folder.join("namespace"), namespace);
            write_readable(
                &folder.join("ca.crt"),
                &fs::read_to_string(self.plane.folder.path().join("certs/apiserver.crt")).unwrap(),
            );
            mounts.push(format!("ro:{}:{ACCOUNT}", folder.display()));
        }
        mounts
    }

    fn volume(&self, name: &str) -> PathBuf {
        let folder = self.folder.path().join(name);
        fs::create_dir_all(&folder).unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        folder
    }
}

/// Never half written, since a running container may share the folder.
fn write_readable(path: &Path, content: &str) {
    let draft = path.with_extension("draft");
    fs::write(&draft, content).unwrap();
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o644)).unwrap();
    fs::rename(draft, path).unwrap();
}
