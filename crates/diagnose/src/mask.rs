//! Hides secrets, as far as their shape shows.

use std::sync::OnceLock;

use regex_automata::meta::Regex;

/// In each, the group is the secret. Beside it are words, one of which a text must have for the
/// pattern to be worth compiling.
const SECRETS: [(&[&str], &str); 11] = [
    (
        &["pass", "pwd", "secret", "token", "sig", "credential", "key"],
        concat!(
            r"(?:passw(?:or)?d|passphrase|[_-]pass|(?:storage|jobcomp|db)pass|_pwd|secret|token|signature|\bsig|credentials?",
            r"|(?:api|access|private|secret|account|license|encryption|auth|routing)[_-]?key|(?-i:_KEY|(?-u:\b)PASS))(?:id|key|string|value)?(?:[_-]\w+)?",
            r#"\\?["']?\s*(?:=>?|:)\s*(\\?"[^"\n]*"|'[^'\n]*'|[^\s&]+)"#,
        ),
    ),
    // Outside a URL, `&` is as good in a password as any other character.
    (&["passw"], r#"passw(?:or)?d=([^\s"'\\]\S*)"#),
    (
        &["--", "bearer", "authorization", "identified", "login", "configure"],
        concat!(
            r"(?:--[\w-]*(?:password|passwd|token|secret|api-key|access-key)\s+|\bbearer\s+|identified by\s+",
            r#"|authorization["']?:\s*["']?(?:basic|token)\s+|wandb login\s+(?:--relogin\s+)?"#,
            r#"|configure set \S*(?:key|token)\S*\s+)("[^"\n]*"|'[^'\n]*'|[^\s-]\S*)"#,
        ),
    ),
    (
        &["mysql", "mariadb", "sshpass", "login"],
        r"\b(?:mysql\w*|mariadb|sshpass|login)\b[^\n|;]*? -p ?(\S+)",
    ),
    (&["curl"], r#"\bcurl\b[^\n|;]*? (?:-u|--user) ["']?[^\s:]*:(\S+)"#),
    (&["://"], r"://[^/\s:@]*:([^/\s]+@)"),
    // A private conda channel has its token in the path.
    (&["/t/"], r"://[^/\s]+/t/([\w-]{20,})"),
    (&["akia", "asia"], r"(?-i)\bA[KS]IA([A-Z0-9]{16}\b(?:[\s,:]+[A-Za-z0-9/+]{40})?)"),
    (
        &[
            "hf_", "hw_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-", "sk-", "xox",
            "nvapi-",
        ],
        r"(?-i)\b(?:hf_|hw_(?:[0-9a-f]{8})|gh[pousr]_|github_pat_|glpat-|sk-|xox[abprs]-|nvapi-)([\w-]{20,})",
    ),
    (
        &["eyj", "iqoj", "fwog", "hooks.slack"],
        r"(?-i)(?:\beyJ|\bIQoJ|\bFwoG|hooks\.slack\.com/services/)([\w./+=-]{20,})",
    ),
    (&["private key-"], r"PRIVATE KEY-----((?s:[^-]{16,}))"),
];

static PATTERNS: [OnceLock<Regex>; SECRETS.len()] = [const { OnceLock::new() }; _];

/// Words that follow "credential:" or "token:" in an error, and are what it is trying to say.
const ORDINARY: &str =
    "unbound invalid expired rewound replayed unable no none null not the error failed";

/// Stands for a byte of a secret. It is in no valid UTF-8.
const BLOT: u8 = 0xff;

/// `text` with `***` for each secret.
pub fn mask(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    blot(&mut bytes);
    show_blots(&bytes)
}

/// Overwrites secrets and moves nothing, so that a text can be cut without baring half of one.
pub(crate) fn blot(text: &mut [u8]) {
    let lower = String::from_utf8_lossy(text).to_ascii_lowercase();
    let mut secrets = Vec::new();
    for ((words, pattern), compiled) in SECRETS.iter().zip(&PATTERNS) {
        if words.iter().any(|word| lower.contains(word)) {
            let regex = compiled.get_or_init(|| {
                crate::compile::compile(pattern, false).expect("the tests use every pattern")
            });
            let found = regex.captures_iter(&*text).filter_map(|groups| groups.get_group(1));
            let is_ordinary = |secret: &[u8]| {
                ORDINARY.split(' ').any(|word| secret.eq_ignore_ascii_case(word.as_bytes()))
            };
            secrets.extend(
                found.filter(|secret| !is_ordinary(&text[*secret])).map(|secret| secret.range()),
            );
        }
    }
    secrets.into_iter().for_each(|secret| text[secret].fill(BLOT));
}

pub(crate) fn show_blots(text: &[u8]) -> String {
    let runs = text.chunk_by(|a, b| (*a == BLOT) == (*b == BLOT));
    runs.map(|run| if run[0] == BLOT { "***".into() } else { String::from_utf8_lossy(run) })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_their_surroundings_stay() {
        let long = "a1".repeat(20);
        for (text, expected) in [
            ("+ export DB_PASSWORD='hunter 2' X=1", "+ export DB_PASSWORD=*** X=1"),
            ("PASS=a WANDB_KEY=b routing_key = c", "PASS=*** WANDB_KEY=*** routing_key = ***"),
            ("DB_PASSWORD=a&b c", "DB_PASSWORD=*** c"),
            ("AWS_SECRET_ACCESS_KEY=abc/def", "AWS_SECRET_ACCESS_KEY=***"),
            ("HF_TOKEN_2=abc SECRET_KEY_BASE=abc", "HF_TOKEN_2=*** SECRET_KEY_BASE=***"),
            (
                "https://b.s3/x?X-Amz-Credential=a%2Fb&X-Amz-Security-Token=c&X-Amz-Signature=f00&y=1",
                "https://b.s3/x?X-Amz-Credential=***&X-Amz-Security-Token=***&X-Amz-Signature=***&y=1",
            ),
            (r#"{"SessionToken": "a b", "x": 1}"#, r#"{"SessionToken": ***, "x": 1}"#),
            ("login --token abc é", "login --token *** é"),
            ("Authorization: Basic dXNlcg==", "Authorization: Basic ***"),
            ("GRANT ALL IDENTIFIED BY 'pw';", "GRANT ALL IDENTIFIED BY ***;"),
            ("mysql -u root -phunter2 db", "mysql -u root -p*** db"),
            (
                &format!("https://conda.example/t/ab-{long}/main"),
                "https://conda.example/t/***/main",
            ),
            ("curl -s -u me:pw https://h", "curl -s -u me:*** https://h"),
            ("git clone https://me:p@w@host/repo", "git clone https://me:***host/repo"),
            (&format!("key AKIAAAAAAAAAAAAAAAAA {long} used"), "key AKIA*** used"),
            (&format!("hf_{long} sk-{long} eyJ{long}.{long}"), "hf_*** sk-*** eyJ***"),
            (
                &format!("-----BEGIN RSA PRIVATE KEY-----\n{long}\n-----END"),
                "-----BEGIN RSA PRIVATE KEY-----***-----END",
            ),
        ] {
            assert_eq!(mask(text), expected);
        }
    }

    #[test]
    fn errors_about_secrets_stay_readable() {
        for text in [
            "Invalid authentication credential",
            "error: Munge decode failed: Expired credential",
            "ExpiredToken: The security token included in the request is expired",
            "tokens=4096 tokenizer: gpt2 docker login --password-stdin",
        ] {
            assert_eq!(mask(text), text);
        }
    }
}
