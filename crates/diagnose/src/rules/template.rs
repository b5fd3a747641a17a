//! A rule's words, with holes for what it captures: `{path|the file}`.

use headwarden_model::Captured;
use headwarden_model::diagnosis::Sentence;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Hole { name: String, otherwise: String },
}

impl From<String> for Template {
    /// Braces around anything but a name are plain text, as is the shell's `${NAME}`.
    fn from(text: String) -> Self {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (open, _) in text.match_indices('{') {
            let Some((inside, _)) = text[open + 1..].split_once('}') else { break };
            let (name, otherwise) = match inside.split_once('|') {
                Some((name, otherwise)) => (name, otherwise.to_owned()),
                None => (inside, format!("the {inside}")),
            };
            let is_name =
                !name.is_empty() && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
            if is_name && open >= done && !text[..open].ends_with('$') {
                pieces.push(Piece::Text(text[done..open].to_owned()));
                pieces.push(Piece::Hole { name: name.to_owned(), otherwise });
                done = open + inside.len() + 2;
            }
        }
        pieces.push(Piece::Text(text[done..].to_owned()));
        Self(pieces)
    }
}

impl Template {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Hole { name, .. } => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    pub fn fill(&self, values: impl Fn(&str) -> Vec<String>) -> String {
        let (mut filled, mut is_plural) = (String::new(), false);
        for piece in &self.0 {
            match piece {
                Piece::Text(text) if is_plural => filled += &with_a_plural_verb(text),
                Piece::Text(text) => filled += text,
                Piece::Hole { name, otherwise } => {
                    let values = values(name);
                    // Only a hole that opens the sentence is sure to be its subject.
                    is_plural = filled.is_empty() && values.len() > 1;
                    filled += &list(&values).unwrap_or_else(|| otherwise.clone());
                }
            }
        }
        filled
    }

    pub fn sentence(&self, values: impl Fn(&str) -> Vec<String>) -> Sentence {
        Sentence { general: self.fill(|_| Vec::new()), specific: Captured::new(self.fill(values)) }
    }
}

fn list(values: &[String]) -> Option<String> {
    Some(match values {
        [] => return None,
        [only] => only.clone(),
        [a, b, c, more @ ..] if more.len() > 1 => format!("{a}, {b}, {c} and others"),
        [rest @ .., last] => format!("{} and {last}", rest.join(", ")),
    })
}

fn with_a_plural_verb(text: &str) -> String {
    let verbs = [(" is ", " are "), (" was ", " were "), (" has ", " have "), (" does ", " do ")];
    let plural = |(one, many)| Some(format!("{many}{}", text.strip_prefix(one)?));
    verbs.into_iter().find_map(plural).unwrap_or_else(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_in_braces_are_holes() {
        let template = Template::from(r#"{path|it} on {host}: ${HOME} {"a": 1} {"#.to_owned());
        let sentence = template.sentence(|name| vec![name.to_uppercase()]);
        assert_eq!(sentence.general, r#"it on the host: ${HOME} {"a": 1} {"#);
        assert_eq!(sentence.specific.reveal(), r#"PATH on HOST: ${HOME} {"a": 1} {"#);
    }

    #[test]
    fn a_verb_agrees_with_the_values_that_open_its_sentence() {
        let fill = |text: &str, count| {
            Template::from(text.to_owned()).fill(|_| (0..count).map(|n| format!("n{n}")).collect())
        };
        assert_eq!(fill("{node} is down", 1), "n0 is down");
        assert_eq!(fill("{node} is down", 2), "n0 and n1 are down");
        assert_eq!(fill("the clock of {node} is off", 2), "the clock of n0 and n1 is off");
    }
}
