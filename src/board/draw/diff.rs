//! Draws the Diff tab: the list of files, and the numbered lines with the user's comments.

use fleet_model::text::{cut, printable};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Padding, Widget};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{safe_line, visible_rows};
use crate::board::diff::comments::Comment;
use crate::board::diff::patch::{ChangedFile, LineKind, PatchLine};
use crate::board::diff::review::{Review, Row};
use crate::board::mouse::Target;

/// In a narrower panel, the list of files goes above the lines and not beside them.
const NARROWEST_FOR_TWO_COLUMNS: u16 = 110;
const WIDEST_FILE_LIST: u16 = 44;
/// The width of a file's entry apart from its path: the cursor, the comment mark and the counts.
const FILE_MARKS: usize = 14;

/// Draws the review and adjusts its `top`. Returns the places that answer to the mouse.
pub fn draw(review: &mut Review, area: Rect, buffer: &mut Buffer) -> Vec<(Rect, Target)> {
    if review.row_count() == 0 {
        "No changes.".dim().render(area, buffer);
        return Vec::new();
    }
    let files = &review.patch.files;
    let rule = Block::new().border_style(Color::DarkGray);
    let (rule, layout) = if area.width >= NARROWEST_FOR_TWO_COLUMNS {
        let longest = files.iter().map(|file| file.path.width()).max().unwrap_or(0) + FILE_MARKS;
        let width = longest.min(WIDEST_FILE_LIST.min(area.width / 4).into()) as u16 + 2;
        let rule = rule.borders(Borders::RIGHT).padding(Padding::right(1));
        (rule, Layout::horizontal([Length(width), Fill(1)]))
    } else {
        let height = files.len().min((area.height / 4).max(1).into()) as u16;
        (rule.borders(Borders::BOTTOM), Layout::vertical([Length(height + 1), Fill(1)]))
    };
    let [files_area, rows_area] = area.layout(&layout);
    let mut targets = draw_files(review, rule.inner(files_area), buffer);
    rule.render(files_area, buffer);
    targets.extend(draw_rows(review, rows_area, buffer));
    targets
}

fn draw_files(review: &Review, area: Rect, buffer: &mut Buffer) -> Vec<(Rect, Target)> {
    let (files, height) = (&review.patch.files, usize::from(area.height));
    let centred = review.file().unwrap_or(0).saturating_sub(height / 2);
    let first = centred.min(files.len().saturating_sub(height));
    let mut targets = Vec::new();
    for ((index, file), row) in files.iter().enumerate().skip(first).zip(area.rows()) {
        let is_current = review.file() == Some(index);
        let counts = counts(file);
        let room = usize::from(row.width).saturating_sub(counts.width() + 4);
        let path = Span::from(keep_end(&safe_line(&file.path), room));
        let mark = if review.has_comments_in_file(index) { " ●".yellow() } else { "".into() };
        let (bar, path) = if is_current { ("▌", path.bold().cyan()) } else { (" ", path) };
        Line::from(vec![bar.cyan(), path, mark]).render(row, buffer);
        counts.right_aligned().render(row, buffer);
        targets.push((row, Target::File(index)));
    }
    targets
}

fn counts(file: &ChangedFile) -> Line<'static> {
    vec![format!("+{}", file.added).green(), format!(" -{}", file.removed).red()].into()
}

/// Cuts a path at its start, because the file's own name says most.
pub fn keep_end(path: &str, room: usize) -> String {
    cut(&path.chars().rev().collect::<String>(), room).chars().rev().collect()
}

fn draw_rows(review: &mut Review, area: Rect, buffer: &mut Buffer) -> Vec<(Rect, Target)> {
    let highest = review.patch.lines.iter().map(|line| line.number).max().unwrap_or(0);
    let rows = Rows { review, digits: highest.to_string().len().max(3), area };
    let height_of = |row| rows.lines(row).len();
    let visible =
        visible_rows(review.row_count(), review.cursor, review.top, area.height.into(), height_of);
    let mut targets = Vec::new();
    // A last row that fits only in part fills the rest of the area.
    let lines = (visible.start..review.row_count())
        .flat_map(|row| rows.lines(row).into_iter().map(move |line| (row, line)));
    for (place, (row, mut line)) in area.rows().zip(lines) {
        line.spans.insert(0, if row == review.cursor { "▌".cyan() } else { " ".into() });
        line.render(place, buffer);
        targets.push((place, Target::DiffRow(row)));
    }
    review.top = visible.start;
    targets
}

/// Lays out the rows of a review.
struct Rows<'a> {
    review: &'a Review,
    /// The width of the line numbers.
    digits: usize,
    area: Rect,
}

impl Rows<'_> {
    /// Returns the screen lines of a row, without the column of the cursor.
    fn lines(&self, row: usize) -> Vec<Line<'static>> {
        let width = usize::from(self.area.width).saturating_sub(1);
        let patch = &self.review.patch;
        let mut lines = match self.review.row(row) {
            Row::Outdated(Comment { anchor, .. }) => {
                let place = format!("{}:{}", safe_line(&anchor.path), anchor.number);
                let text = format!("{place} has changed; it read: {}", safe_line(&anchor.quote));
                vec![cut(&text, width).italic().into()]
            }
            Row::Line(index) => match &patch.lines[index] {
                line if line.kind == LineKind::File => {
                    vec![heading(&patch.files[line.file], width)]
                }
                line if line.is_code() => self.code(line, row == self.review.cursor),
                remark => vec![cut(&safe_line(&remark.text), width).dim().into()],
            },
        };
        for comment in self.review.comments_in(row) {
            let text = printable(&comment.text).replace('\t', " ");
            let parts = text.lines().flat_map(|line| wrap_words(line, self.text_width() - 1));
            lines.extend(parts.map(|part| {
                let indent = " ".repeat(self.digits + 1);
                Line::from(vec![indent.into(), "┃ ".yellow(), part.yellow().bold()])
            }));
        }
        lines
    }

    /// The room after the cursor, the line number and the sign.
    fn text_width(&self) -> usize {
        usize::from(self.area.width).saturating_sub(self.digits + 3).max(4)
    }

    fn code(&self, line: &PatchLine, is_selected: bool) -> Vec<Line<'static>> {
        let (sign, style, number_style) = match line.kind {
            LineKind::Added => ("+", Style::new().green(), Style::new().green()),
            LineKind::Removed => ("-", Style::new().red(), Style::new().red()),
            _ => (" ", Style::new(), Style::new().dim()),
        };
        let number_style = if is_selected { style.bold().reversed() } else { number_style };
        let plain = [Span::from(line.text.replace('\t', "    "))];
        let spans = if line.coloured.is_empty() { &plain[..] } else { &line.coloured };
        let mut parts = wrap_spans(spans, self.text_width());
        // A very long line must leave room for its comment.
        let most = usize::from(self.area.height / 2).max(1);
        if parts.len() > most {
            parts.truncate(most);
            parts.push(vec!["…".into()]);
        }
        let mut number = line.number.to_string();
        let with_gutter = |part: Vec<Span<'static>>| {
            let number = format!("{:>1$}", std::mem::take(&mut number), self.digits);
            let gutter =
                [Span::styled(number, number_style), " ".into(), Span::styled(sign, style)];
            let code =
                part.into_iter().map(|span| Span::styled(span.content, style.patch(span.style)));
            gutter.into_iter().chain(code).collect()
        };
        parts.into_iter().map(with_gutter).collect()
    }
}

/// Returns a rule across the panel, with the file's path and notes in it.
fn heading(file: &ChangedFile, width: usize) -> Line<'static> {
    let path = keep_end(&safe_line(&file.path), width.saturating_sub(6));
    let notes = match &file.notes[..] {
        [] => String::new(),
        notes => format!("({}) ", safe_line(&notes.join(", "))),
    };
    let mut line = Line::from(vec!["━━".dark_gray(), format!(" {path} ").bold(), notes.into()]);
    line.push_span("━".repeat(width.saturating_sub(line.width())).dark_gray());
    line
}

/// Breaks styled text into parts of at most `width` columns. There is always at least one part.
fn wrap_spans(spans: &[Span], width: usize) -> Vec<Vec<Span<'static>>> {
    let (mut parts, mut part, mut used) = (Vec::new(), Vec::new(), 0);
    for span in spans {
        let mut text = String::new();
        for character in span.content.chars() {
            let columns = character.width().unwrap_or(0);
            if used + columns > width {
                part.push(Span::styled(std::mem::take(&mut text), span.style));
                parts.push(std::mem::take(&mut part));
                used = 0;
            }
            text.push(character);
            used += columns;
        }
        part.push(Span::styled(text, span.style));
    }
    parts.push(part);
    parts
}

/// Breaks prose at spaces, and inside a word only if the word is wider than `width`.
fn wrap_words(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let pieces = text.split(' ').flat_map(|word| wrap_spans(&[word.into()], width));
    for piece in pieces.map(|piece| Line::from(piece).to_string()) {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + piece.width() <= width => {
                *line += &format!(" {piece}")
            }
            _ => lines.push(piece),
        }
    }
    lines
}
