//! Manifests keep their file and line.

use std::fs;

use podledger::{
    collect::manifests::{self, Options},
    model::Object,
};

const RENDERED: &str = "\
---
# Source: shop/templates/service.yaml
apiVersion: v1
kind: Service
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: app}]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: typo}
spec: {containers: [{name: app, resources: {limits: {memory: 1GB}}}]}
";

#[test]
fn objects_and_faults_are_located() {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in
        [("app.yaml", RENDERED), ("values.yaml", "replicas: 3\n"), ("empty.yaml", ""), ("README.md", "{{")]
    {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let options = Options { namespace: Some("shop".into()), ..Options::default() };
    let found = manifests::read(&[folder.path()], &options).unwrap();
    let [(at, Object::Controller(web))] = found.objects.as_slice() else { panic!("{found:?}") };
    assert!(at.to_string().ends_with("app.yaml:6"), "{at}");
    assert_eq!(web.id.to_string(), "shop/Deployment/web");
    let [(at, typo)] = found.malformed.as_slice() else { panic!("{found:?}") };
    assert_eq!((at.line, typo.name.as_str()), (11, "typo"));
    assert!(typo.reason.contains("\"1GB\" is not a quantity"), "{typo}");
}

#[test]
fn finding_nothing_at_all_is_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(manifests::read(&[file.path()], &Options::default()).unwrap_err().to_string().ends_with("it is empty"));
}
