use super::Fleet;
use super::wait::RECHECK;
use crate::error::Result;
use crate::ledger::Entry;
use fleet_model::Cursor;

impl Fleet {
    /// With `follow`, returns only on an error.
    pub fn events(
        &self,
        mut after: Cursor,
        global: bool,
        follow: bool,
        visit: impl Fn(&Entry),
    ) -> Result<()> {
        let git_dir = if global { None } else { Some(self.scope()?) };
        let wake_pipe = self.ledger.listen()?;
        loop {
            self.recover_all(self.ledger.tasks(git_dir, false)?)?;
            let page = self.ledger.entries(git_dir, after)?;
            page.iter().for_each(&visit);
            match page.last() {
                Some(last) => after = last.cursor,
                None if follow => drop(wake_pipe.wait(Some(RECHECK))),
                None => return Ok(()),
            }
        }
    }
}
