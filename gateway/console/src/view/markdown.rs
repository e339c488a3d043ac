//! An agent's Markdown, without its HTML, its images or links to anything but the web.

use maud::{Markup, PreEscaped};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, html};

use byleave_evidence::text;

pub fn is_web_address(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

/// A turn's reply without its blocks for byleave, which a timeline has as entries of their own.
pub fn render_reply(source: &str) -> Markup {
    const SIGNALS: [&str; 3] = ["show-markdown", "set-session-name", "ready-for-merge"];
    let (mut kept, mut done, mut depth) = (String::new(), 0, 0_usize);
    for (event, span) in Parser::new(source).into_offset_iter() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(tag))) = &event
            && depth == 0
            && (tag.starts_with("await-") || SIGNALS.contains(&tag.trim()))
        {
            kept += source.get(done..span.start).unwrap_or_default();
            done = span.end;
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    render(&(kept + source.get(done..).unwrap_or_default()))
}

pub fn render(source: &str) -> Markup {
    let shown =
        |raw: &str| raw.split('\n').map(text::with_tabs).collect::<Vec<_>>().join("\n").into();
    let events = Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
        .map(|event| match event {
            Event::Html(raw) | Event::InlineHtml(raw) | Event::Text(raw) => {
                Event::Text(shown(&raw))
            }
            Event::Code(raw) => Event::Code(shown(&raw)),
            Event::Start(
                Tag::Link { link_type, dest_url, id, .. }
                | Tag::Image { link_type, dest_url, id, .. },
            ) => {
                let dest_url = if is_web_address(&dest_url) { dest_url } else { "#".into() };
                Event::Start(Tag::Link { link_type, dest_url, id, title: "".into() })
            }
            Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
            // An alignment would be an inline style, which the content security policy refuses.
            Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
            other => other,
        });
    let mut page = String::new();
    html::push_html(&mut page, events);
    PreEscaped(page)
}

#[cfg(test)]
mod tests {
    #[test]
    fn nothing_in_it_runs_loads_or_reorders() {
        let page = super::render(
            "<script>x</script>\n\n![a](https://a.example/p) [b](javascript:x) &#x202e; **c**",
        )
        .0;
        let expected = "&lt;script&gt;x&lt;/script&gt;\n\
            <p><a href=\"https://a.example/p\">a</a> <a href=\"#\">b</a> \\u{202e} <strong>c</strong></p>\n";
        assert_eq!(page, expected);
    }
}
