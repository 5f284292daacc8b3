//! Moves the mail's style sheet into `style` attributes, since many mail clients drop a `<style>` element.
//!
//! It knows only what that sheet uses: a rule on each line, with element names and classes as selectors.

const SHEET: &str = include_str!("../../../templates/mail/mail.css");

/// The template escapes all text, so each `<` in `html` opens one of our own tags.
pub(super) fn inline(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut styled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (tag, rest) = piece.split_at(piece.find('>').unwrap_or(piece.len()));
        let style = style_of(tag);
        styled.extend(["<", tag]);
        if !style.is_empty() {
            styled.extend([" style=\"", &style, "\""]);
        }
        styled += rest;
    }
    styled
}

/// The sheet lists elements before classes, so its order is also that of precedence.
fn style_of(tag: &str) -> String {
    let element = tag.split(' ').next().unwrap_or_default();
    let classes = tag.split_once(" class=\"").and_then(|(_, rest)| rest.split('"').next()).unwrap_or_default();
    let applies = |selector: &str| match selector.strip_prefix('.') {
        Some(class) => classes.split(' ').any(|own| own == class),
        None => selector == element,
    };
    let rules = SHEET.lines().filter_map(|line| line.strip_suffix(" }")?.split_once(" { "));
    let declarations = rules.filter(|(selectors, _)| selectors.split(", ").any(applies)).map(|(_, body)| body);
    declarations.collect::<String>().replace("; ", ";").replace(": ", ":")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_follows_its_element_and_text_is_left_alone() {
        assert_eq!(
            inline(r#"<p class="gap good">a p class="gap"</p><br>"#),
            r#"<p class="gap good" style="margin:4px 0;margin-top:14px;color:#12683f;">a p class="gap"</p><br>"#
        );
    }

    #[test]
    fn the_sheet_holds_only_what_can_be_inlined() {
        for line in SHEET.lines() {
            let (selectors, body) = line.split_once(" { ").unwrap();
            let is_simple = |selector: &str| selector.trim_start_matches('.').chars().all(char::is_alphanumeric);
            assert!(selectors.split(", ").all(is_simple) && body.ends_with("; }") && !body.contains('"'), "{line}");
        }
    }
}
