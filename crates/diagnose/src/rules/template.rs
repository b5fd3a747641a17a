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

    pub fn fill(&self, value: impl Fn(&str) -> Option<String>) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Hole { name, otherwise } => value(name).unwrap_or_else(|| otherwise.clone()),
        };
        self.0.iter().map(piece).collect()
    }

    pub fn sentence(&self, value: impl Fn(&str) -> Option<String>) -> Sentence {
        Sentence { general: self.fill(|_| None), specific: Captured::new(self.fill(value)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_in_braces_are_holes() {
        let template = Template::from(r#"{path|it} on {host}: ${HOME} {"a": 1} {"#.to_owned());
        let sentence = template.sentence(|name| Some(name.to_uppercase()));
        assert_eq!(sentence.general, r#"it on the host: ${HOME} {"a": 1} {"#);
        assert_eq!(sentence.specific.reveal(), r#"PATH on HOST: ${HOME} {"a": 1} {"#);
    }
}
