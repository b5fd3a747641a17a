//! The folders of the larger crates use each other in one direction only.

use std::fs;
use std::path::Path;

/// Each module may use only those before it. What is not listed comes first.
const ORDERS: [(&str, &str); 3] = [
    ("model", "diagnosis conf hyperpod node job slurm host run incident world"),
    ("decide", "words hyperpod jobs facts probes guards runbooks checks remedies incidents report"),
    (
        "daemon",
        "error config shared sources incidents outbox controls tokens probes looks runs backup upkeep queries wiring",
    ),
];

/// Pairs that the order would allow, and that must still not meet.
const APART: [(&str, &str); 2] = [("checks", "guards"), ("checks", "runbooks")];

/// The code of a file or of a folder, without its tests.
fn code(path: &Path) -> String {
    let name = path.file_stem().unwrap_or_default();
    if ["tests", "scene", "accidents", "lib"].iter().any(|skipped| name == *skipped) {
        return String::new();
    }
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| code(&entry.path())).collect(),
        Err(_) => {
            let text = fs::read_to_string(path).expect("a source file");
            text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default().to_owned()
        }
    }
}

#[test]
fn no_module_uses_one_that_comes_after_it() {
    let (mut wrong, mut uses) = (Vec::new(), 0);
    for (name, order) in ORDERS {
        let place = |module: &str| order.split(' ').position(|it| it == module);
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../{name}/src"));
        for path in src.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let module = path.file_stem().unwrap().to_str().unwrap();
            for rest in code(&path).split("crate::").skip(1) {
                let used = rest.split(|c: char| !c.is_ascii_lowercase()).next().unwrap();
                uses += usize::from(place(used).is_some());
                if place(used) > place(module) || APART.contains(&(module, used)) {
                    wrong.push(format!("{name}: {module} uses {used}"));
                }
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
    assert!(uses > 100, "only {uses} imports were found");
}
