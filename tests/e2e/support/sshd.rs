//! Makes a world a far machine: a private sshd, whose only user has that world's home, behind a relay that can
//! cut the link in silence.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::ops::Deref;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use super::{World, eventually};

/// Runs sshd as an ordinary user who exists only in its own namespaces, so that no real account is involved.
/// It gets terminals of its own too, since sshd insists on their group, and the system's is unknown there.
const START: &str = r#"mount --bind ~/passwd /etc/passwd; mount --bind ~/group /etc/group
    mount -t devpts -o mode=620,ptmxmode=666 devpts /dev/pts; mount --bind /dev/pts/ptmx /dev/ptmx
    export LD_LIBRARY_PATH=$(echo "${0%/sbin/sshd}"/lib/*-linux-gnu)
    exec unshare --map-user=4242 --map-group=4242 "$0" -D -f ~/sshd_config -E ~/sshd.log"#;

pub struct Host {
    pub name: &'static str,
    world: World,
    sshd: Child,
    relay: Arc<Relay>,
}

#[derive(Default)]
struct Relay {
    /// This grows with each cut and each repair, so it is odd while the link is cut.
    period: AtomicUsize,
    connections: AtomicUsize,
}

impl Host {
    /// `home` can then reach `far` as `ssh NAME`. The far user has no git identity and no config.toml.
    pub fn new(home: &World, name: &'static str, mut far: World) -> Self {
        // Each host has a loopback address to itself, so none can take another's port.
        let ip = Ipv4Addr::new(127, 7, fastrand::u8(1..), fastrand::u8(1..255));
        let address = SocketAddr::from((ip, fastrand::u16(2000..30_000)));
        far.sh("cd; rm -r .gitconfig .config/fleet");
        far.tmux_socket = Some(far.home.join("tmux-4242/default"));
        let sshd = start_sshd(&far, address);
        let relay = Arc::<Relay>::default();
        let port = relay.clone().listen(address);

        let (own, dir) = (home.home.display(), far.home.display());
        home.write(format!(".ssh/{name}.hosts"), format!("{name} {}", far.read("host.pub")));
        let entry = format!(
            "Host {name}\nHostName 127.0.0.1\nPort {port}\nUser worker\nHostKeyAlias {name}\n\
             IdentityFile {dir}/user\nIdentitiesOnly yes\nIdentityAgent none\nKexAlgorithms curve25519-sha256\n\
             UserKnownHostsFile {own}/.ssh/{name}.hosts\nGlobalKnownHostsFile /dev/null\n"
        );
        home.write(".ssh/config", home.read_so_far(".ssh/config") + &entry);
        // ssh finds its configuration by the user database, and not by HOME.
        if !home.home.join("bin/ssh").exists() {
            let ssh = home.sh("command -v ssh");
            home.script("bin/ssh", &format!("exec {ssh} -F {own}/.ssh/config \"$@\""));
        }
        Self { name, world: far, sshd, relay }
    }

    /// The host's table for config.toml, to which further keys can be added.
    pub fn table(&self) -> String {
        format!("[machines.{0}]\nssh = '{0}'\n", self.name)
    }

    /// From now on, nothing passes in either direction, and no connection is closed.
    pub fn cut(&self) {
        assert!(self.relay.period.fetch_add(1, SeqCst).is_multiple_of(2));
    }

    /// New connections work again. The old ones stay dead.
    pub fn mend(&self) {
        assert!(!self.relay.period.fetch_add(1, SeqCst).is_multiple_of(2));
    }

    pub fn connections(&self) -> usize {
        self.relay.connections.load(SeqCst)
    }
}

fn start_sshd(far: &World, address: SocketAddr) -> Child {
    let program = std::env::var("FLEET_TEST_SSHD");
    let program = program.expect("FLEET_TEST_SSHD is unset: run the tests with scripts/test");
    let dir = far.home.display();
    far.sh("cd; for key in host user; do ssh-keygen -qt ed25519 -N '' -f $key; done");
    let exports = far.env.iter().map(|(name, value)| format!("export {name}='{value}'\n"));
    far.write(".profile", exports.collect::<String>());
    far.write("passwd", format!("worker:x:4242:4242::{dir}:/bin/sh\n"));
    far.write("group", "worker:x:4242:\ntty:x:4242:\n");
    far.write(
        "sshd_config",
        format!(
            "ListenAddress {address}\nHostKey {dir}/host\nAuthorizedKeysFile {dir}/user.pub\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\nStrictModes no\nUsePAM no\n\
             PidFile none\nPrintLastLog no\nAcceptEnv *\n"
        ),
    );
    let words = ["--map-root-user", "--mount", "sh", "-ec", START, &program];
    let mut sshd = far.command("unshare", &words).spawn().unwrap();
    eventually("sshd listens", || {
        let log = far.read_so_far("sshd.log");
        assert!(sshd.try_wait().unwrap().is_none(), "sshd has ended: {log}");
        log.contains("listening")
    });
    sshd
}

impl Relay {
    fn listen(self: Arc<Self>, sshd: SocketAddr) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(sshd) else { continue };
                self.connections.fetch_add(1, SeqCst);
                let period = self.period.load(SeqCst);
                for (from, to) in [(&client, &server), (&server, &client)] {
                    to.set_nodelay(true).unwrap();
                    let (relay, from, to) =
                        (self.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || relay.pass_on(from, to, period));
                }
            }
        });
        port
    }

    fn pass_on(&self, mut from: TcpStream, mut to: TcpStream, period: usize) {
        let is_whole = || period.is_multiple_of(2) && self.period.load(SeqCst) == period;
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            if is_whole() && to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        if is_whole() {
            let _ = to.shutdown(Shutdown::Write);
        }
    }
}

impl Deref for Host {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if thread::panicking() {
            for log in ["sshd.log", ".local/state/fleet/logs/commands.log"] {
                eprintln!("--- {log} on {}\n{}", self.name, self.read_so_far(log));
            }
        }
        // Each session is a child of the listener, and leads a process group. When it ends, so does its `fleet serve`.
        let end_sessions = "for pid in $(ps -o pid= --ppid $0); do kill -- -$pid; done";
        let _ = self.command("bash", &["-c", end_sessions, &self.sshd.id().to_string()]).output();
        let _ = self.sshd.kill().and_then(|()| self.sshd.wait());
    }
}
