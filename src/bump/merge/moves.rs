//! What a bump moved and what it left, with each image named once however many places spell it.

use std::fmt;

use super::image::is_same_repository;

#[derive(Debug, Clone, Default)]
pub struct Followed {
    /// `appVersion`, and the applications that an annotation lists.
    pub versions: Vec<Move>,
    /// The dependencies other than upstream.
    pub charts: Vec<Move>,
    pub images: Vec<Move>,
    /// What looks as though it should have moved, and why it did not.
    pub left: Vec<Left>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Move {
    pub what: String,
    pub from: String,
    pub to: String,
}

#[derive(Debug, Clone)]
pub struct Left {
    what: String,
    /// The version that it stays at.
    at: String,
    why: String,
}

impl Move {
    pub fn new(what: &str, from: &str, to: &str) -> Self {
        Self { what: what.to_owned(), from: from.to_owned(), to: to.to_owned() }
    }

    /// A second step of the same thing extends the first. The fullest spelling of a name wins.
    pub fn add_to(self, moves: &mut Vec<Self>) {
        let is_same =
            |it: &&mut Self| is_same_repository(&it.what, &self.what) && (it.from == self.from || it.to == self.from);
        match moves.iter_mut().find(is_same) {
            _ if self.from == self.to => {}
            Some(earlier) => {
                earlier.to = self.to;
                keep_longer(&mut earlier.what, self.what);
            }
            None => moves.push(self),
        }
    }
}

impl Followed {
    pub fn is_empty(&self) -> bool {
        self.versions.is_empty() && self.charts.is_empty() && self.images.is_empty()
    }

    /// `why` goes on from `what`, as one sentence.
    pub fn leave(&mut self, what: &str, at: &str, why: impl Into<String>) {
        let (what, at, why) = (what.to_owned(), at.to_owned(), why.into());
        match self.left.iter_mut().find(|it| is_same_repository(&it.what, &what) && it.at == at) {
            Some(earlier) => keep_longer(&mut earlier.what, what),
            None => self.left.push(Left { what, at, why }),
        }
    }

    /// Adds a later step, which may move what this one left.
    pub fn extend(&mut self, later: Self) {
        let moves = |left: &Left, moves: &[Move]| {
            moves.iter().any(|it| is_same_repository(&it.what, &left.what) && it.from == left.at)
        };
        self.left.retain(|left| !moves(left, &later.images) && !moves(left, &later.versions));
        later.left.into_iter().for_each(|it| self.leave(&it.what, &it.at, it.why));
        later.versions.into_iter().for_each(|it| it.add_to(&mut self.versions));
        later.charts.into_iter().for_each(|it| it.add_to(&mut self.charts));
        later.images.into_iter().for_each(|it| it.add_to(&mut self.images));
    }
}

impl fmt::Display for Left {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.what, self.why)
    }
}

fn keep_longer(name: &mut String, other: String) {
    if other.len() > name.len() {
        *name = other;
    }
}
