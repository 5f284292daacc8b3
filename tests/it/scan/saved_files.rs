//! Files as people save them give the same result as clean ones, or say what to do instead.

use std::io::Write;

use super::{list, pod, read, recorded, refusal};

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

const WARNINGS: &str = "Warning: v1 ComponentStatus is deprecated in v1.19+\n\
    E0105 08:00:00.123456   4242 memcache.go:287] couldn't get resource list for metrics.k8s.io/v1beta1: [unavailable]\n";
const POWERSHELL_WARNING: &str = "kubectl : Warning: v1 Endpoints is deprecated\r\nAt line:1 char:1\r\n+ kubectl get pods\r\n\
    + ~~~~~~~\r\n    + CategoryInfo          : NotSpecified: (:String) [], RemoteException\r\n \r\n";

const YAML: &str = "\
apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      podledger.io/note: |
        Grüße, 世界
    creationTimestamp: \"2026-01-05T08:00:00Z\"
    labels: {hash: \"5e4567\", ssd: \"yes\"}
    name: a
    namespace: shop
  spec:
    containers:
    - name: app
      resources:
        limits: {cpu: 500m, memory: 128Mi}
        requests: {cpu: \"1\", memory: 128Mi}
    hostNetwork: true
kind: List
";

#[test]
fn encodings_line_ends_and_warnings_make_no_difference() {
    for clean in [recorded("t0/cluster.json"), YAML.to_owned()] {
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let (first, second) = clean.as_bytes().split_at(100);
        let expected = read(&clean);
        for (form, content) in [
            ("BOM and CRLF", windows.clone().into_bytes()),
            ("UTF-16LE", utf16(&windows, u16::to_le_bytes)),
            ("UTF-16BE", utf16(&windows, u16::to_be_bytes)),
            ("UTF-16 without a mark", utf16(&clean, u16::to_le_bytes)),
            ("gzipped UTF-16", gzip(&utf16(&windows, u16::to_le_bytes))),
            ("gzip in two members", [gzip(first), gzip(second)].concat()),
            ("warnings above", format!("{WARNINGS}\n{clean}").into_bytes()),
            ("warnings below", format!("{clean}{WARNINGS}").into_bytes()),
            ("PowerShell's warning", format!("{POWERSHELL_WARNING}{clean}").into_bytes()),
            ("no last line feed", clean.trim_end().into()),
        ] {
            assert!(read(content) == expected, "{form}");
        }
    }
}

#[test]
fn yaml_as_people_write_it_makes_no_difference() {
    let written = "\
# The shop.
---
---
x-size: &size {cpu: 0.5, memory: 134217728}
apiVersion: v1
kind: Pod
metadata:
  annotations: {podledger.io/note: \"Grüße, 世界\\n\"}
  creationTimestamp: 2026-01-05 08:00:00
  labels: {hash: 5e4567, ssd: yes}
  name: a
  namespace: shop
spec:
  initContainers: null
  tolerations:
  hostNetwork: yes
  containers:
  - name: app
    resources:
      limits: *size
      requests:
        cpu: 1
        <<: *size
---
# Nothing more.
";
    assert_eq!(read(written), read(YAML));
}

#[test]
fn what_is_no_dump_is_refused_with_the_way_to_make_one() {
    for (content, cause) in [
        ("NAMESPACE   NAME   READY\nshop        a      1/1\n", "a `kubectl get` table"),
        ("Warning: old\nNAME   READY\na      1/1\n", "a `kubectl get` table"),
        ("Name:             a\nNamespace:        shop\n", "`kubectl describe` output"),
        (r#"{"name": "package", "version": "1.0"}"#, "no Kubernetes objects"),
        ("replicaCount: 3\n", "no Kubernetes objects"),
        ("Dear diary,\n", "no Kubernetes objects"),
    ] {
        let error = refusal(content);
        assert!(error.contains(cause) && error.contains("kubectl get KINDS -A -o json"), "{error}");
    }
    assert!(refusal(" \n").contains("it is empty"));
    assert!(refusal(b"PK\x03\x04....").contains("zip archive"));
    assert!(refusal(format!(r#"{{"type": "ADDED", "object": {}}}"#, pod("shop", "a"))).contains("watch --from"));
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    let json = format!("{:#}", list([pod("shop", "a"), pod("shop", "b")]));
    for (whole, first_telling) in [(json.as_bytes(), 1), (&gzip(json.as_bytes()), 2)] {
        for length in first_telling..whole.len() {
            assert!(refusal(&whole[..length]).contains("cut short"), "{length} bytes");
        }
    }
    for length in 0..YAML.trim_end().len() {
        refusal(&YAML.as_bytes()[..length]);
    }
}

#[test]
fn a_syntax_error_names_its_line_and_quotes_nothing() {
    let error = refusal(format!("{WARNINGS}kind: Pod\nenv:\n  - value: hunter2\n value: hunter2\n"));
    assert!(error.contains("line 6: not valid YAML") && !error.contains("hunter2"), "{error}");
    assert!(refusal("{\"items\": [\n{}\n{}]}").contains("line 3: not valid JSON"));
}
