//! Reads the plain data of a pickle, and runs nothing.
//!
//! A value is a number in one list, so that a pickle which refers to itself, or to one value a
//! million times, costs no more than its own length.

/// A dump of 2,000 collectives with their stacks has a tenth of this.
const MAX_VALUES: usize = 4 << 20;

const CUT_SHORT: &str = "it is cut short";
const MALFORMED: &str = "it is malformed";

enum Value<'a> {
    Text(&'a [u8]),
    Number(i64),
    /// A list, a tuple, or a dictionary's keys and values in turn.
    Items(Vec<u32>),
    Other,
}

pub(super) struct Pickle<'a> {
    values: Vec<Value<'a>>,
    root: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Node<'p>(&'p Pickle<'p>, u32);

#[derive(Default)]
struct Machine<'a> {
    rest: &'a [u8],
    values: Vec<Value<'a>>,
    stack: Vec<u32>,
    marks: Vec<usize>,
    memo: std::collections::BTreeMap<u64, u32>,
}

type Result<T> = std::result::Result<T, &'static str>;

impl<'a> Pickle<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut machine = Machine { rest: bytes, ..Machine::default() };
        for _ in 0..2 * MAX_VALUES {
            match machine.take(1)?[0] {
                b'.' => {
                    return Ok(Self {
                        root: machine.stack.pop().ok_or(MALFORMED)?,
                        values: machine.values,
                    });
                }
                _ if machine.values.len() > MAX_VALUES => break,
                opcode => machine.step(opcode)?,
            }
        }
        Err("it is larger than any dump")
    }

    pub fn root(&self) -> Node<'_> {
        Node(self, self.root)
    }
}

impl<'a> Machine<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or(CUT_SHORT)
    }

    fn number(&mut self, width: usize) -> Result<u64> {
        Ok(self.take(width)?.iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }

    fn counted(&mut self, width: usize) -> Result<&'a [u8]> {
        let count = self.number(width)?;
        self.take(count as usize)
    }

    fn last(&mut self, count: usize) -> Result<Vec<u32>> {
        Ok(self.stack.split_off(self.stack.len().checked_sub(count).ok_or(MALFORMED)?))
    }

    fn since_mark(&mut self) -> Result<Vec<u32>> {
        let mark = self.marks.pop().ok_or(MALFORMED)?;
        self.last(self.stack.len().checked_sub(mark).ok_or(MALFORMED)?)
    }

    fn extend(&mut self, more: Vec<u32>) -> Result<()> {
        match self.stack.last().map(|top| &mut self.values[*top as usize]) {
            Some(Value::Items(items)) => items.extend(more),
            _ => return Err(MALFORMED),
        }
        Ok(())
    }

    fn remember(&mut self, key: u64) -> Result<()> {
        self.memo.insert(key, *self.stack.last().ok_or(MALFORMED)?);
        Ok(())
    }

    /// The opcodes are those of Python's `pickletools`.
    fn step(&mut self, opcode: u8) -> Result<()> {
        let value = match opcode {
            0x80 => return self.take(1).map(drop),
            0x95 => return self.take(8).map(drop),
            b'(' => {
                self.marks.push(self.stack.len());
                return Ok(());
            }
            b'a' => return self.last(1).and_then(|more| self.extend(more)),
            b's' => return self.last(2).and_then(|more| self.extend(more)),
            b'e' | b'u' => return self.since_mark().and_then(|more| self.extend(more)),
            b'q' => return self.number(1).and_then(|key| self.remember(key)),
            b'r' => return self.number(4).and_then(|key| self.remember(key)),
            0x94 => return self.remember(self.memo.len() as u64),
            b'h' | b'j' => {
                let key = self.number(if opcode == b'h' { 1 } else { 4 })?;
                self.stack.push(*self.memo.get(&key).ok_or(MALFORMED)?);
                return Ok(());
            }
            b'}' | b']' | b')' => Value::Items(Vec::new()),
            b't' => Value::Items(self.since_mark()?),
            0x85..=0x87 => Value::Items(self.last(usize::from(opcode - 0x84))?),
            b'X' => Value::Text(self.counted(4)?),
            0x8c => Value::Text(self.counted(1)?),
            b'K' => Value::Number(self.number(1)?.cast_signed()),
            b'M' => Value::Number(self.number(2)?.cast_signed()),
            b'J' => Value::Number((self.number(4)? as u32).cast_signed().into()),
            0x8a => Value::Number(
                self.counted(1)?.iter().rev().fold(0, |sum, byte| sum << 8 | i64::from(*byte)),
            ),
            0x88 | 0x89 => Value::Number((opcode == 0x88).into()),
            b'G' => self.take(8).map(|_| Value::Other)?,
            b'N' => Value::Other,
            _ => {
                return Err(
                    "it holds more than plain data, which no dump does, and nothing in it was run",
                );
            }
        };
        self.stack.push(self.values.len() as u32);
        self.values.push(value);
        Ok(())
    }
}

impl<'p> Node<'p> {
    fn value(self) -> &'p Value<'p> {
        &self.0.values[self.1 as usize]
    }

    pub fn items(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        let items = if let Value::Items(items) = self.value() { &items[..] } else { &[] };
        items.iter().map(move |item| Self(self.0, *item))
    }

    pub fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        self.items().step_by(2).zip(self.items().skip(1).step_by(2))
    }

    /// A record has a few dozen keys. The limit keeps a search from growing with the file.
    pub fn get(self, key: &str) -> Option<Self> {
        self.pairs()
            .take(64)
            .find(|(name, _)| matches!(name.value(), Value::Text(text) if *text == key.as_bytes()))
            .map(|(_, value)| value)
    }

    /// At most so many of its first bytes.
    pub fn text(self, most: usize) -> Option<&'p str> {
        let Value::Text(text) = self.value() else { return None };
        str::from_utf8(&text[..text.len().min(most)]).ok()
    }

    pub fn number(self) -> Option<i64> {
        if let Value::Number(number) = self.value() { Some(*number) } else { None }
    }
}
