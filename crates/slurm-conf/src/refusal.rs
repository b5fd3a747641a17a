use crate::config::{Config, MAX_INCLUDE_DEPTH};

/// What is wrong with files that a client would hang on, or refuse without a useful word.
pub fn plainly_wrong(config: &Config) -> Option<String> {
    let missing = config
        .missing_includes()
        .first()
        .map(|name| format!("the included file {name} does not exist"));
    let circular = || config.circular_include().map(|name| format!("{name} includes itself"));
    let bom = || {
        config.file_with_bom().map(|name| {
            format!(
                "{name} starts with a byte order mark, which Slurm refuses; save it without one"
            )
        })
    };
    let deep = || {
        let name = config.too_deep_include()?;
        Some(format!("{name} is included more than {MAX_INCLUDE_DEPTH} files deep"))
    };
    missing.or_else(circular).or_else(deep).or_else(bom)
}
