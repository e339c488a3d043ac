//! The names that a `find` expression can hand to its actions, as globs that cover them all.

use std::iter::Peekable;

use super::recursion::simple_glob;
use crate::MAX_NESTING;

/// `None` is any name.
type Globs = Option<Vec<String>>;

/// Tests and options that take one value, and those that take none. Any other word ends the
/// reading, since what follows it could be its value.
const WITH_VALUE: &str = "-path -ipath -wholename -regex -iregex -lname -type -xtype -size -newer -mtime \
    -mmin -atime -amin -ctime -cmin -newermt -perm -user -group -maxdepth -mindepth -links";
const WITHOUT_VALUE: &str = "-prune -empty -readable -writable -executable -depth -xdev -mount -true \
    -false -quit -follow";
const RUNS: &str = "-exec -execdir -ok -okdir";

struct Reader<'a> {
    words: Peekable<std::iter::Copied<std::slice::Iter<'a, &'a str>>>,
    /// What reaches each action.
    acted_on: Vec<Globs>,
    depth: usize,
}

pub(super) fn of(expression: &[&str]) -> Globs {
    let words = expression.iter().copied().peekable();
    let mut reader = Reader { words, acted_on: Vec::new(), depth: 0 };
    let selected = reader.alternatives(&None).filter(|_| reader.words.peek().is_none())?;
    // Without an action, find prints what the whole expression selects.
    if reader.acted_on.is_empty() { selected } else { union(reader.acted_on) }
}

fn union(all: Vec<Globs>) -> Globs {
    all.into_iter().collect::<Option<Vec<_>>>().map(|lists| lists.concat())
}

impl Reader<'_> {
    /// The names for which the expression can be true, or `None` if it cannot be read.
    fn alternatives(&mut self, given: &Globs) -> Option<Globs> {
        let mut branches = vec![self.conjunction(given)?];
        while self.words.next_if(|word| matches!(*word, "-o" | "-or")).is_some() {
            branches.push(self.conjunction(given)?);
        }
        Some(union(branches))
    }

    fn conjunction(&mut self, given: &Globs) -> Option<Globs> {
        let mut names = given.clone();
        while self.words.peek().is_some_and(|word| !matches!(*word, "-o" | "-or" | ")")) {
            names = self.test(names)?;
        }
        Some(names)
    }

    fn test(&mut self, given: Globs) -> Option<Globs> {
        const MAX_GLOBS: usize = 64;
        let word = self.words.next()?;
        let listed = |list: &str| list.split(' ').any(|item| item == word);
        if self.depth > MAX_NESTING || given.as_ref().is_some_and(|it| it.len() > MAX_GLOBS) {
            return None;
        }
        match word {
            "!" | "-not" | "(" => {
                self.depth += 1;
                let inner = match word {
                    "(" => self.alternatives(&given).filter(|_| self.words.next() == Some(")"))?,
                    _ => self.test(given.clone()).map(|_| given)?,
                };
                self.depth -= 1;
                return Some(inner);
            }
            "-name" | "-iname" => {
                return Some(simple_glob(self.words.next()?).map(|glob| vec![glob]).or(given));
            }
            "-print" | "-print0" => self.acted_on.push(given.clone()),
            _ if listed(RUNS) => {
                let mut last = "";
                self.words.find(|word| {
                    let ends = *word == ";" || (*word == "+" && last == "{}");
                    last = word;
                    ends
                })?;
                self.acted_on.push(given.clone());
            }
            _ if listed(WITH_VALUE) => drop(self.words.next()?),
            _ if listed(WITHOUT_VALUE) || matches!(word, "-a" | "-and") => {}
            _ => return None,
        }
        Some(given)
    }
}
