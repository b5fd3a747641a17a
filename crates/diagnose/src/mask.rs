use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// In each, the first group is what stays and the rest of the match is the secret.
const SECRETS: [&str; 6] = [
    r#"(?i)((?:passw(?:or)?d|storagepass|secret|token|signature|credential|api_?key|access_?key)\w*["']?\s*[=:]\s*)(?:"[^"\n]*"|'[^'\n]*'|[^\s&]+)"#,
    r"(?i)(--(?:password|token|secret[\w-]*)\s+|\bBearer\s+)\S+",
    r"(?i)(identified by\s+)\S+",
    r"(://[^/\s:@]+:)[^/\s@]+@",
    r"\b(A[KS]IA)[A-Z0-9]{16}\b",
    r"\b(hf_|gh[pousr]_)[A-Za-z0-9]{20,}",
];

static PATTERNS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    SECRETS.map(|pattern| {
        RegexBuilder::new(pattern).unicode(false).build().expect("the tests compile every pattern")
    })
});

/// `text` without the secrets that scripts print under `set -x`, as far as their shape shows.
pub fn mask(text: &str) -> String {
    let masked = PATTERNS.iter().fold(text.as_bytes().to_vec(), |text, pattern| {
        pattern.replace_all(&text, b"${1}***").into_owned()
    });
    String::from_utf8_lossy(&masked).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_their_surroundings_stay() {
        for (text, expected) in [
            ("+ export DB_PASSWORD='hunter 2' X=1", "+ export DB_PASSWORD=*** X=1"),
            ("AWS_SECRET_ACCESS_KEY=abc/def", "AWS_SECRET_ACCESS_KEY=***"),
            ("https://b.s3/x?X-Amz-Signature=f00&y=1", "https://b.s3/x?X-Amz-Signature=***&y=1"),
            ("login --token abc é", "login --token *** é"),
            ("GRANT ALL IDENTIFIED BY 'pw';", "GRANT ALL IDENTIFIED BY ***"),
            ("git clone https://me:pw@host/repo", "git clone https://me:***host/repo"),
            ("key AKIAAAAAAAAAAAAAAAAA used", "key AKIA*** used"),
            ("Invalid authentication credential", "Invalid authentication credential"),
        ] {
            assert_eq!(mask(text), expected);
        }
    }
}
