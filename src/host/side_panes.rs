//! Opens the panes that the `panes` setting puts beside the agent, and closes them with it.

use std::io::{self, Write};
use std::time::Duration;

use fleet_model::text::printable;
use fleet_runners::Pane;

use super::Host;
use super::launch::{Launch, LaunchSender, SidePanes};
use crate::error::Result;
use crate::system::files;
use crate::system::program::own_path;

/// How long a new pane gets to read an environment that is too large for the pipe.
const START_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs the command in `$0`, and then keeps the pane open, so that a failure can be read.
const SCRIPT: &str = r#"sh -c "$0"; printf '\n[%s: exit code %s]\n' "$0" $?; exec cat >/dev/null"#;

/// A pane beside the agent's.
pub(super) struct SidePane {
    pane: Pane,
    /// The pipe has to stay open until the pane's process has read its launch.
    _sender: LaunchSender,
}

impl Host<'_> {
    /// A pane that cannot be opened, as in a window with no room, is reported and holds nothing up.
    pub(super) fn open_side_panes(&mut self, SidePanes { commands, env }: &SidePanes) {
        for (index, command) in commands.iter().enumerate() {
            let argv = vec!["sh".into(), "-c".into(), SCRIPT.into(), command.clone()];
            if let Err(error) =
                self.open_side_pane(index, Launch { argv, env: env.clone(), ..Launch::default() })
            {
                tracing::warn!("cannot open a further pane: {}", error.for_log());
                let notice = format!("fleet: cannot open a pane for `{command}`: {error}");
                let _ = writeln!(io::stderr(), "{}", printable(&notice));
            }
        }
    }

    /// The environment may hold secrets, so it goes through a pipe, as an agent's does.
    fn open_side_pane(&mut self, index: usize, launch: Launch) -> Result<()> {
        let dir = self.dir.side_pane(index);
        files::make_dir(&dir.0)?;
        let mut sender = LaunchSender::open(&dir)?;
        let paths = [own_path()?, dir.0.clone(), self.task.spec.folder()];
        let [fleet, dir, folder] = paths.map(|path| path.to_string_lossy().into_owned());
        let previous = self.side_panes.last().map(|side| &side.pane);
        let pane = self.runner.open_beside(
            self.pane,
            previous,
            &[fleet, "successor".into(), dir, folder],
        )?;
        let sent = sender.send(&launch, START_TIMEOUT);
        self.side_panes.push(SidePane { pane, _sender: sender });
        sent
    }

    pub(super) fn close_side_panes(&mut self) {
        for side in self.side_panes.drain(..) {
            let _ = self.runner.close(&side.pane);
        }
    }
}
