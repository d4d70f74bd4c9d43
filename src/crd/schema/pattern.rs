//! Go's regular expressions, on Rust's engine. The two dialects are close, but differ in what real CRDs use.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use regex::{Regex, RegexBuilder};

const LARGEST_REPEAT: u32 = 1000;
const POSIX_CLASSES: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";

/// None if the pattern cannot be compiled.
pub fn matches(pattern: &str, text: &str) -> Option<bool> {
    static COMPILED: Mutex<BTreeMap<String, Option<Arc<Regex>>>> = Mutex::new(BTreeMap::new());
    let compile = || Regex::new(&translate(pattern).ok()?).ok().map(Arc::new);
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    let regex = compiled.entry(pattern.to_owned()).or_insert_with(compile).clone();
    drop(compiled);
    Some(regex?.is_match(text))
}

/// The same expression in Rust's dialect, or why Go refuses it.
pub fn translate(pattern: &str) -> Result<String, String> {
    let mut translator = Translator { rest: pattern, out: String::new() };
    translator.expression()?;
    Ok(translator.out)
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
}

/// What a character or an escape stands for.
enum Atom {
    Literal(char),
    /// In Rust's dialect.
    Class(String),
}

/// What came before, which decides whether a repetition may follow.
#[derive(PartialEq)]
enum Last {
    Nothing,
    Operand,
    Repetition,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// The text up to `end`, which is consumed too.
    fn until(&mut self, end: &str) -> Option<String> {
        let (text, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(text.to_owned())
    }

    fn expression(&mut self) -> Result<(), String> {
        let (mut depth, mut last) = (0_usize, Last::Nothing);
        while let Some(c) = self.next() {
            if let Some(repetition) = self.repetition(c)? {
                if last != Last::Operand {
                    return Err(format!("`{repetition}` has nothing to repeat"));
                }
                self.out.push_str(&repetition);
                last = Last::Repetition;
                continue;
            }
            last = if matches!(c, '(' | '|') { Last::Nothing } else { Last::Operand };
            match c {
                '(' => depth += usize::from(self.group()?),
                ')' => {
                    depth = depth.checked_sub(1).ok_or("a `)` closes nothing")?;
                    self.out.push(c);
                }
                '[' => self.class()?,
                '\\' => self.escape_outside_class()?,
                '.' | '^' | '$' | '|' => self.out.push(c),
                _ => self.push(Atom::Literal(c)),
            }
        }
        if depth == 0 { Ok(()) } else { Err("a `(` is not closed".to_owned()) }
    }

    /// The repetition that starts with `first`. To Go, a brace that starts none is a literal.
    fn repetition(&mut self, first: char) -> Result<Option<String>, String> {
        let operator = match first {
            '*' | '+' | '?' => first.to_string(),
            '{' => {
                let Some((bounds, rest)) = self.rest.split_once('}') else { return Ok(None) };
                let (least, most) = bounds.split_once(',').filter(|(_, most)| !most.is_empty()).unwrap_or_else(|| {
                    let only = bounds.strip_suffix(',').unwrap_or(bounds);
                    (only, only)
                });
                let (Ok(least), Ok(most)) = (least.parse::<u32>(), most.parse::<u32>()) else { return Ok(None) };
                if least > most || most > LARGEST_REPEAT {
                    return Err(format!("`{{{bounds}}}` is not a count up to {LARGEST_REPEAT}"));
                }
                self.rest = rest;
                format!("{{{bounds}}}")
            }
            _ => return Ok(None),
        };
        Ok(Some(if self.eat("?") { operator + "?" } else { operator }))
    }

    /// Whether a group was opened, as against flags being set.
    fn group(&mut self) -> Result<bool, String> {
        if ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.rest.starts_with(start)) {
            return Err("Go has no look-ahead or look-behind".to_owned());
        }
        self.out.push('(');
        if self.eat("?P<") || self.eat("?<") {
            self.until(">").ok_or("a group's name is not closed")?;
        } else if self.eat("?") {
            self.out.push('?');
            loop {
                let flag = self.next().filter(|flag| "imsU-:)".contains(*flag)).ok_or("Go has no such `(?` group")?;
                self.out.push(flag);
                if matches!(flag, ':' | ')') {
                    return Ok(flag == ':');
                }
            }
        }
        Ok(true)
    }

    fn class(&mut self) -> Result<(), String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        let mut is_first = true;
        while std::mem::take(&mut is_first) || !self.eat("]") {
            match self.class_member()? {
                Atom::Literal(low) if !self.rest.starts_with("-]") && self.eat("-") => match self.class_member()? {
                    Atom::Literal(high) if low <= high => {
                        self.push(Atom::Literal(low));
                        self.out.push('-');
                        self.push(Atom::Literal(high));
                    }
                    _ => return Err(format!("the range that starts at `{low}` is not valid")),
                },
                member => self.push(member),
            }
        }
        self.out.push(']');
        Ok(())
    }

    fn class_member(&mut self) -> Result<Atom, String> {
        match self.next().ok_or("a `[` is not closed")? {
            '\\' => self.escape(),
            '[' if self.rest.starts_with(':') => match self.until(":]") {
                None => Ok(Atom::Literal('[')),
                Some(name) if POSIX_CLASSES.split(' ').any(|known| known == name.trim_start_matches([':', '^'])) => {
                    Ok(Atom::Class(format!("[{name}:]")))
                }
                Some(name) => Err(format!("there is no class `[{name}:]`")),
            },
            c => Ok(Atom::Literal(c)),
        }
    }

    fn escape_outside_class(&mut self) -> Result<(), String> {
        if let Some(assertion) = ["A", "z", "b", "B"].into_iter().find(|assertion| self.eat(assertion)) {
            self.out.push_str(&format!(r"(?-u:\{assertion})"));
        } else if self.eat("Q") {
            let quoted = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest).to_owned());
            self.out.push_str(&regex::escape(&quoted));
        } else {
            let atom = self.escape()?;
            self.push(atom);
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<Atom, String> {
        let letter = self.next().ok_or("it ends in a backslash")?;
        let invalid = || format!(r"Go has no such `\{letter}` escape");
        // Go's classes are ASCII, and Rust's are Unicode.
        let class = |members| Atom::Class(format!("[{}{members}]", if letter.is_uppercase() { "^" } else { "" }));
        let code = |digits: &str, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        let literal = match letter {
            'd' | 'D' => return Ok(class("0-9")),
            'w' | 'W' => return Ok(class("0-9A-Za-z_")),
            's' | 'S' => return Ok(class(r"\t\n\f\r ")),
            'p' | 'P' => {
                let name = if self.eat("{") { self.until("}") } else { self.next().map(String::from) };
                return unicode_class(&name.ok_or_else(invalid)?, letter == 'P');
            }
            'x' if self.eat("{") => self.until("}").and_then(|digits| code(&digits, 16)),
            'x' => self.next().zip(self.next()).and_then(|(high, low)| code(&format!("{high}{low}"), 16)),
            '0'..='7' => {
                let more = self.rest.chars().take(2).take_while(|digit| digit.is_digit(8)).count();
                let (digits, rest) = self.rest.split_at(more);
                self.rest = rest;
                // One digit alone would be a back-reference.
                code(&format!("{letter}{digits}"), 8).filter(|_| letter == '0' || more > 0)
            }
            'a' => Some('\x07'),
            'f' => Some('\x0c'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'v' => Some('\x0b'),
            _ => Some(letter).filter(|letter| letter.is_ascii() && !letter.is_ascii_alphanumeric()),
        };
        literal.map(Atom::Literal).ok_or_else(invalid)
    }

    fn push(&mut self, atom: Atom) {
        match atom {
            Atom::Literal(c) if c.is_alphanumeric() => self.out.push(c),
            Atom::Literal(c) => self.out.push_str(&regex::escape(c.encode_utf8(&mut [0; 4]))),
            Atom::Class(class) => self.out.push_str(&class),
        }
    }
}

fn unicode_class(name: &str, negated: bool) -> Result<Atom, String> {
    let (name, negated) = name.strip_prefix('^').map_or((name, negated), |name| (name, !negated));
    let class = format!(r"\{}{{{name}}}", if negated { 'P' } else { 'p' });
    // With no room to compile into, this only parses.
    match RegexBuilder::new(&class).size_limit(0).build() {
        Err(regex::Error::Syntax(_)) => Err(format!("there is no Unicode class `{name}`")),
        _ => Ok(Atom::Class(class)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_patterns_as_go_does() {
        for (pattern, good, bad) in [
            (r"^[\w-.]+$", "a-b.c", "é"),
            (r"^{{.*}}$", "{{ a }}", "{ a }"),
            (r"^[][a&&b]+$", "[a&]", "c"),
            (r"^\Qa.b\E\<\101\x42$", "a.b<AB", "axb<AB"),
            (r"^(?i)(?P<unit>ms|s){1,}?\z", "MS", "h"),
            (r"^[[:alpha:]+--]\d{2}\b", ",12", "a123"),
        ] {
            assert_eq!((matches(pattern, good), matches(pattern, bad)), (Some(true), Some(false)), "{pattern}");
        }
    }

    #[test]
    fn refuses_what_go_refuses() {
        for pattern in
            ["(?!a)", r"(a)\1", "a**", "*a", "a{1001}", "[z-a]", "(a", "a)", "[a", r"\u0041", r"a\Z", "(?x)a"]
        {
            assert!(translate(pattern).is_err(), "{pattern}");
        }
    }
}
