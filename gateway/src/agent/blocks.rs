//! Finds the fenced blocks of a turn's final message. Pure.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// A fenced block with a tag.
#[derive(Debug, PartialEq, Eq)]
pub struct Block {
    pub tag: String,
    pub body: String,
}

/// The blocks at the top level. One that is quoted, in a list or inside another fence is an
/// example, and says nothing to byleave.
pub fn top_level(message: &str) -> Vec<Block> {
    let (mut depth, mut in_block) = (0_usize, false);
    let mut blocks: Vec<Block> = Vec::new();
    for event in Parser::new(message.trim_start_matches('\u{feff}')) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) if depth == 0 => {
                depth += 1;
                if let Some(tag) = info.split_whitespace().next() {
                    blocks.push(Block { tag: tag.to_owned(), body: String::new() });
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_top_level_block_counts() {
        let message = "```await-a\n1\n```\r\nOr rather:\r\n~~~await-b\r\n{\"x\": \"```\"}\r\n~~~\r\n```sh\nls\n```";
        let block = Block { tag: "await-b".into(), body: "{\"x\": \"```\"}\n".into() };
        assert_eq!(question(&top_level(message)), Some(&block));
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
