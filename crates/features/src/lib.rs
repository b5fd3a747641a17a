//! Holds no code but a test.
//!
//! Cargo picks a library's features from the packages being built, and any change to the
//! features of one that the AWS SDK uses compiles the SDK again, for many minutes. The `aws`
//! crate depends on this one, and this one on every library of the workspace, so the SDK sees
//! the same features whichever packages are selected. Add a new library here as well.

#[cfg(test)]
mod tests {
    #[test]
    fn it_depends_on_every_library_of_the_workspace() {
        let table = |manifest: &str| manifest.parse::<toml::Table>().unwrap();
        let (ours, root) =
            (table(include_str!("../Cargo.toml")), table(include_str!("../../../Cargo.toml")));
        let is_shipped = |name: &&String| {
            !["headwarden", "aws-", "fastrand", "libfuzzer", "proptest"]
                .iter()
                .any(|it| name.starts_with(it))
        };
        let libraries = root["workspace"]["dependencies"].as_table().unwrap().keys();
        let missing =
            libraries.filter(is_shipped).filter(|name| ours["dependencies"].get(name).is_none());
        assert_eq!(Vec::from_iter(missing), Vec::<&String>::new());
    }
}
