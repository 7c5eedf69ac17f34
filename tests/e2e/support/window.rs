//! A person's terminal: a session of the world's tmux, with keys in and the screen out.

use super::{World, eventually};

pub struct Window<'a> {
    world: &'a World,
    pub pane: String,
}

impl World {
    /// Runs a shell line, and stays open after it.
    pub fn window(&self, (columns, rows): (u16, u16), line: &str) -> Window<'_> {
        let (columns, rows, line) = (
            columns.to_string(),
            rows.to_string(),
            format!("{line}; echo \"ended with $?\"; exec cat"),
        );
        let pane = self.tmux(&[
            "new-session",
            "-d",
            "-P",
            "-F",
            "#{pane_id}",
            "-x",
            &columns,
            "-y",
            &rows,
            "sh",
            "-c",
            &line,
        ]);
        Window { world: self, pane }
    }
}

impl Window<'_> {
    pub fn screen(&self) -> String {
        self.world.tmux(&["capture-pane", "-p", "-t", &self.pane])
    }

    pub fn styled(&self) -> String {
        self.world.tmux(&["capture-pane", "-p", "-e", "-N", "-t", &self.pane])
    }

    pub fn format(&self, format: &str) -> String {
        self.world.tmux(&["display-message", "-p", "-t", &self.pane, format])
    }

    pub fn press(&self, keys: &[&str]) -> &Self {
        self.world.tmux(&[&["send-keys", "-t", &self.pane, "--"], keys].concat());
        self
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.world.tmux(&[
            "set-buffer",
            "--",
            text,
            ";",
            "paste-buffer",
            "-p",
            "-d",
            "-t",
            &self.pane,
        ]);
        self
    }

    /// Clicks on the first place that shows `text`.
    #[track_caller]
    pub fn click(&self, text: &str) -> &Self {
        self.mouse(0, text)
    }

    /// Turns the wheel down by a notch, over the first place that shows `text`.
    #[track_caller]
    pub fn wheel_down(&self, text: &str) -> &Self {
        self.mouse(65, text)
    }

    #[track_caller]
    fn mouse(&self, button: u8, text: &str) -> &Self {
        let mut report = None;
        eventually(&format!("{text:?} is there to point at"), || {
            report = self.screen().lines().zip(1..).find_map(|(line, row)| {
                let column = line.split_once(text)?.0.chars().count() + 1;
                Some(format!("\x1b[<{button};{column};{row}M"))
            });
            report.is_some()
        });
        self.world.tmux(&["send-keys", "-t", &self.pane, "-l", &report.unwrap()]);
        self
    }

    pub fn resize(&self, (columns, rows): (u16, u16)) -> &Self {
        self.world.tmux(&[
            "resize-window",
            "-t",
            &self.pane,
            "-x",
            &columns.to_string(),
            "-y",
            &rows.to_string(),
        ]);
        self
    }

    /// Waits for one line that has all the parts, in order.
    #[track_caller]
    pub fn shows(&self, parts: &[&str]) -> &Self {
        let has_all = |line: &str| {
            parts.iter().try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        };
        eventually(&format!("a line shows {parts:?}"), || self.screen().lines().any(has_all));
        self
    }

    #[track_caller]
    pub fn hides(&self, text: &str) -> &Self {
        eventually(&format!("{text:?} is gone"), || !self.screen().contains(text));
        self
    }
}
