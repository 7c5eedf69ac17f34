//! Builds a command, starts it, and logs how it ended.

use std::ffi::OsStr;
use std::io;
use std::ops::{Deref, DerefMut};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use crate::{Answer, Environment, output};

/// A program that is about to be started. Its standard input is empty unless it is set.
pub struct Process {
    command: Command,
    input: Option<Vec<u8>>,
    logs_arguments: bool,
}

/// A program that has been started. Dropping it logs how it ended, and does not end it.
pub struct Running {
    child: Child,
    label: String,
    started: Instant,
}

impl Process {
    /// A bare name is looked up on the `PATH` of `env`.
    #[expect(clippy::disallowed_methods, reason = "this is the wrapper that all other code uses")]
    pub fn new(program: impl AsRef<OsStr>, env: &Environment) -> Self {
        let mut command = Command::new(program);
        command.env_clear().envs(env.iter()).stdin(Stdio::null());
        Self { command, input: None, logs_arguments: false }
    }

    /// As [`Self::new`], for a program that is started very often. Given a full path, the standard library
    /// starts it without a fork, whose cost grows with the memory of this process.
    pub fn frequent(program: &str, env: &Environment) -> Self {
        let mut process =
            Self::new(env.find_program(program).unwrap_or_else(|| program.into()), env);
        process.command.arg0(program);
        process
    }

    /// The first word is the program, and the others are its arguments.
    pub fn from_argv(argv: &[String], env: &Environment) -> Self {
        Self::new(&argv[0], env).args(&argv[1..])
    }

    /// Lets the log show the arguments. By default it shows only the program's name, since an
    /// agent's or a user's command line may hold a brief or a secret.
    pub fn log_arguments(mut self) -> Self {
        self.logs_arguments = true;
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without_env(mut self, names: &[&str]) -> Self {
        for name in names {
            self.command.env_remove(name);
        }
        self
    }

    pub fn current_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub fn stdin(mut self, source: impl Into<Stdio>) -> Self {
        self.command.stdin(source);
        self
    }

    pub fn stdout(mut self, sink: impl Into<Stdio>) -> Self {
        self.command.stdout(sink);
        self
    }

    pub fn stderr(mut self, sink: impl Into<Stdio>) -> Self {
        self.command.stderr(sink);
        self
    }

    /// The bytes that [`Self::output`] writes to the program's standard input.
    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self.stdin(Stdio::piped())
    }

    /// Puts the program in a process group of its own, so that the terminal's Ctrl-C does not reach it.
    pub fn own_group(mut self) -> Self {
        self.command.process_group(0);
        self
    }

    /// Runs `prepare` in the new process, just before it becomes the program.
    ///
    /// # Safety
    /// As for [`CommandExt::pre_exec`]: `prepare` may only make system calls that are safe after a fork.
    pub unsafe fn before_exec(
        mut self,
        prepare: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        // SAFETY: the caller has promised what `pre_exec` needs.
        unsafe { self.command.pre_exec(prepare) };
        self
    }

    pub fn program(&self) -> &OsStr {
        self.command.get_program()
    }

    pub fn arguments(&self) -> impl Iterator<Item = &OsStr> {
        self.command.get_args()
    }

    /// Runs the program to its end, and collects what it prints. A program that outlasts `limit` is
    /// ended, and the error is of the kind [`io::ErrorKind::TimedOut`].
    pub fn output(self, limit: Duration) -> io::Result<Output> {
        self.collect(limit, None)
    }

    /// As [`Self::output`], except that a program which lingers after its answer is ended, and that
    /// this is no error.
    pub fn output_until(self, answer: Answer, limit: Duration) -> io::Result<Output> {
        self.collect(limit, Some(answer))
    }

    /// As [`Self::output`], except that the standard output goes to `sink`.
    pub fn output_into(self, sink: Stdio, limit: Duration) -> io::Result<Output> {
        let mut running = self.stdout(sink).stderr(Stdio::piped()).spawn()?;
        output::collect(&mut running, &[], limit, None)
    }

    fn collect(mut self, limit: Duration, answer: Option<Answer>) -> io::Result<Output> {
        let input = self.input.take().unwrap_or_default();
        let mut running = self.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        output::collect(&mut running, &input, limit, answer)
    }

    /// Starts the program. The caller enforces whatever time limit suits it.
    pub fn spawn(mut self) -> io::Result<Running> {
        let (label, started) = (self.label(), Instant::now());
        let child = self
            .command
            .spawn()
            .inspect_err(|error| tracing::debug!("cannot start {label}: {error}"))?;
        Ok(Running { child, label, started })
    }

    /// Gives the terminal to the program until the person leaves it, so there is no time limit.
    pub fn run_interactively(self) -> io::Result<ExitStatus> {
        self.stdin(Stdio::inherit()).spawn()?.wait()
    }

    /// Replaces this process with the program, which keeps the terminal. Returns only if that fails.
    pub fn exec(self) -> io::Error {
        tracing::debug!("becoming {}", self.label());
        self.stdin(Stdio::inherit()).command.exec()
    }

    /// How the log names this process. An argument with a space in it is prose, such as a commit
    /// message, and is left out.
    fn label(&self) -> String {
        let name = Path::new(self.program()).file_name().unwrap_or_default();
        let mut label = name.to_string_lossy().into_owned();
        if self.logs_arguments {
            for word in self.arguments().map(OsStr::to_string_lossy) {
                label.push(' ');
                label.push_str(if word.contains(char::is_whitespace) { "…" } else { &word });
            }
        }
        label
    }
}

impl Deref for Running {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.child
    }
}

impl DerefMut for Running {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.child
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let (label, millis) = (&self.label, self.started.elapsed().as_millis());
        match self.child.try_wait() {
            Ok(Some(status)) => tracing::debug!("ran {label} in {millis} ms, {status}"),
            _ => tracing::debug!("started {label}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AMPLE: Duration = Duration::from_secs(600);

    fn shell(line: &str) -> Process {
        let env = Environment::from_iter([("PATH", "/usr/bin:/bin"), ("GIVEN", "yes")]);
        Process::new("sh", &env).args(["-c", line])
    }

    #[test]
    fn a_program_gets_only_the_environment_that_it_is_given() {
        assert!(Environment::of_this_process().var("CARGO_PKG_NAME").is_some());
        let output =
            shell("echo $GIVEN$CARGO_PKG_NAME; echo oops >&2; exit 3").output(AMPLE).unwrap();
        assert_eq!(output.status.code(), Some(3));
        assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"yes\n"[..], &b"oops\n"[..]));
    }

    #[test]
    fn input_and_output_may_be_larger_than_a_pipe() {
        let bytes = vec![b'x'; 3 << 20];
        assert!(shell("cat").input(bytes.clone()).output(AMPLE).unwrap().stdout == bytes);
        assert!(shell("true").input(bytes).output(AMPLE).unwrap().status.success());
    }

    #[test]
    fn a_program_that_outlasts_its_limit_is_ended() {
        for line in ["exec sleep 600", "exec sleep 600 >&- 2>&-", "trap '' TERM; exec sleep 600"] {
            let error = shell(line).output(Duration::from_millis(100)).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::TimedOut, "{line}");
        }
    }

    #[test]
    fn a_program_that_lingers_after_its_answer_is_ended() {
        let answer = Answer { is_complete: &|bytes| bytes == b"yes\n", linger: Duration::ZERO };
        let output = shell("echo yes; exec sleep 6000").output_until(answer, AMPLE).unwrap();
        assert_eq!((&output.stdout[..], output.status.code()), (&b"yes\n"[..], None));
    }

    #[test]
    fn the_log_shows_arguments_only_when_asked_and_never_prose() {
        assert_eq!(shell("secret").label(), "sh");
        assert_eq!(shell("two words").log_arguments().label(), "sh -c …");
    }
}
