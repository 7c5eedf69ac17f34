//! Takes the terminal over, and gives it back however the board ends.

use fleet_process::Environment;
use fleet_process::Process;
use std::io::{self, Stdout, Write};
use std::sync::mpsc::{self, Sender};
use std::thread;

use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Color;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::News;

pub struct Terminal {
    inner: ratatui::Terminal<CrosstermBackend<Stdout>>,
    coloured: bool,
    shown: Option<(Buffer, Option<Position>)>,
}

impl Terminal {
    pub fn enter(coloured: bool) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
            // A board that lived on without one of its feeds would show stale news as fresh.
            std::process::exit(101);
        }));
        let inner = ratatui::Terminal::new(CrosstermBackend::new(io::stdout()))?;
        let terminal = Self { inner, coloured, shown: None };
        take_over().map(|()| terminal)
    }

    /// `draw` says where the cursor goes. Not a byte is written unless the picture has changed.
    pub fn show(&mut self, draw: impl FnOnce(&mut Buffer) -> Option<Position>) -> io::Result<()> {
        let area = Rect::from((Position::ORIGIN, self.inner.size()?));
        let mut picture = Buffer::empty(area);
        let cursor = draw(&mut picture);
        if !self.coloured {
            for cell in &mut picture.content {
                cell.set_fg(Color::Reset).set_bg(Color::Reset);
            }
        }
        let next = Some((picture.clone(), cursor));
        if self.shown == next {
            return Ok(());
        } else if self.shown.is_none() {
            execute!(io::stdout(), Clear(ClearType::All))?;
            self.inner.swap_buffers();
        }
        self.inner.draw(|frame| {
            // After a resize in between, the resize's own event brings the next picture.
            if frame.area() == area {
                *frame.buffer_mut() = picture;
            }
            cursor.into_iter().for_each(|at| frame.set_cursor_position(at));
        })?;
        self.shown = next;
        Ok(())
    }

    /// Has the next picture drawn whole.
    pub fn forget(&mut self) {
        self.shown = None;
    }

    pub fn ring(&self) -> io::Result<()> {
        io::stdout().write_all(b"\x07").and_then(|()| io::stdout().flush())
    }

    pub fn lend(&mut self, program: Process) -> io::Result<()> {
        give_back();
        let ended = program.run_interactively();
        self.forget();
        take_over().and(ended).map(drop)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.inner.show_cursor();
        give_back();
    }
}

fn take_over() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)
}

fn give_back() {
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}

/// Passes on input and signals. After each input it reads no more until it is told to, through
/// the returned channel, so that it takes no keys from a program that the terminal is lent to.
pub fn listen(messenger: &Sender<News>) -> io::Result<Sender<()>> {
    let (mut signals, of_signals) = (Signals::new([SIGHUP, SIGINT, SIGTERM])?, messenger.clone());
    thread::spawn(move || signals.forever().try_for_each(|_| of_signals.send(News::Hangup).ok()));
    let ((next_input, go_on), of_input) = (mpsc::channel(), messenger.clone());
    thread::spawn(move || {
        while of_input.send(read_all().map_or(News::Hangup, News::Input)).is_ok()
            && go_on.recv().is_ok()
        {}
    });
    Ok(next_input)
}

fn read_all() -> io::Result<Vec<event::Event>> {
    let mut events = vec![event::read()?];
    // With no time at all, crossterm does not look.
    while events.len() < 100 && event::poll(std::time::Duration::from_micros(200))? {
        events.push(event::read()?);
    }
    Ok(events)
}

pub fn is_popup(env: &Environment) -> bool {
    rustix::termios::ttyname(io::stdin(), [])
        .is_ok_and(|name| fleet_runners::is_in_popup(&name.to_string_lossy(), env))
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "the test starts itself")]
mod tests {
    use std::process::Command;

    use super::*;

    const IN_A_PANE: &str = "FLEET_TEST_PANIC";

    /// Runs itself again in a pane of a private tmux, and panics there, in a thread as a feed would.
    #[test]
    fn a_panic_gives_the_terminal_back() {
        if std::env::var_os(IN_A_PANE).is_some() {
            let mut terminal = Terminal::enter(true).unwrap();
            terminal.show(|_| None).unwrap();
            thread::spawn(|| panic!("a fault in a feed")).join().unwrap();
        }
        let dir = tempfile::tempdir().unwrap();
        let tmux = |args: &[&str]| {
            let mut tmux = Command::new("tmux");
            tmux.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env(IN_A_PANE, "1");
            let output = tmux
                .args(["-f", "/dev/null", "-S"])
                .arg(dir.path().join("tmux"))
                .args(args)
                .output();
            String::from_utf8(output.unwrap().stdout).unwrap()
        };
        let script = r#"before=$(stty -g); "$0" --nocapture a_panic_gives_the_terminal_back; echo "exit $?"
            [ "$before" = "$(stty -g)" ] && echo 'same modes'; tmux wait-for -S ended; exec cat"#;
        tmux(&[
            "new-session",
            "-d",
            "sh",
            "-c",
            script,
            std::env::current_exe().unwrap().to_str().unwrap(),
        ]);
        tmux(&["wait-for", "ended"]);
        let modes = "alternate #{alternate_on}, cursor #{cursor_flag}";
        let screen =
            tmux(&["capture-pane", "-p", ";", "display-message", "-p", modes, ";", "kill-server"]);
        for part in
            ["\na fault in a feed\n", "\nexit 101\n", "\nsame modes\n", "alternate 0, cursor 1"]
        {
            assert!(screen.contains(part), "{part:?} is not in:\n{screen}");
        }
    }
}
