//! Finds the fenced blocks of a turn's final message. Pure.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// A fenced block with a tag.
#[derive(Debug, PartialEq, Eq)]
pub struct Block {
    pub tag: String,
    pub body: String,
    /// Its bytes in the message, after any byte order mark.
    span: Range<usize>,
}

/// The blocks at the top level. One that is quoted, in a list or inside another fence is an
/// example, and says nothing to byleave.
pub fn top_level(message: &str) -> Vec<Block> {
    let (mut depth, mut in_block) = (0_usize, false);
    let mut blocks: Vec<Block> = Vec::new();
    for (event, span) in Parser::new(message.trim_start_matches('\u{feff}')).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) if depth == 0 => {
                depth += 1;
                if let Some(tag) = info.split_whitespace().next() {
                    blocks.push(Block { tag: tag.to_owned(), body: String::new(), span });
                    in_block = true;
                }
            }
            Event::Start(_) => depth += 1,
            Event::End(_) => (depth, in_block) = (depth.saturating_sub(1), false),
            Event::Text(text) if in_block => {
                blocks.last_mut().into_iter().for_each(|block| block.body += &text)
            }
            _ => {}
        }
    }
    blocks
}

/// The question that a turn ends on: its last `await-` block.
pub fn question(blocks: &[Block]) -> Option<&Block> {
    blocks.iter().rfind(|block| block.tag.starts_with("await-"))
}

/// The tag of the block that says that the work is complete.
pub const READY: &str = "ready-for-merge";

/// What the agent wrote around its question or its [`READY`] block, given the `blocks` of that message.
pub fn without_question(message: &str, blocks: &[Block]) -> String {
    let message = message.trim_start_matches('\u{feff}');
    let ready = || blocks.iter().rfind(|block| block.tag == READY);
    let span = question(blocks).or_else(ready).map_or(0..0, |block| block.span.clone());
    let around = [message.get(..span.start), message.get(span.end..)];
    String::from_iter(around.into_iter().flatten()).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_top_level_block_counts() {
        let message = "```await-a\n1\n```\r\nOr rather:\r\n~~~await-b\r\n{\"x\": \"```\"}\r\n~~~\r\n```sh\nls\n```";
        let blocks = top_level(message);
        let block = question(&blocks).unwrap();
        assert_eq!((&*block.tag, &*block.body), ("await-b", "{\"x\": \"```\"}\n"));
        let rest = without_question(message, &blocks);
        assert!(rest.contains("Or rather:") && rest.ends_with("ls\n```") && !rest.contains('~'));
    }

    #[test]
    fn examples_are_not_questions() {
        for message in [
            "> ```await-a\n> {}\n> ```",
            "- like so:\n  ```await-a\n  {}\n  ```",
            "````markdown\n```await-a\n{}\n```\n````",
            "Write ```await-a {}``` to ask.",
            "    ```await-a\n    {}\n    ```",
        ] {
            assert_eq!(question(&top_level(message)), None, "{message}");
        }
    }
}
