//! The open-source projects that some sections work on. `scripts/bench` downloads them beforehand, since the
//! benchmark itself has no network.

use crate::support::World;

pub const RUST: &str = "ureq 3.6.0";
pub const NODE: &str = "Express 5.1.0";

fn folder() -> String {
    std::env::var("FLEET_BENCH_PROJECTS").expect("run this through scripts/bench")
}

fn copy(world: &World, project: &str, ignored: &str) {
    world.sh(&format!(
        "cp -R '{}/{project}/.' .; echo {ignored} >> .gitignore; git add .; git commit -qm Project",
        folder()
    ));
}

/// Makes the Rust project the world's repository.
pub fn rust(world: &mut World) {
    copy(world, "rust", "target/");
    // The world has a home of its own, so the toolchain and the downloaded crates have to be named.
    for (name, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        let default = format!("{}/{default}", std::env::var("HOME").unwrap());
        world.env.insert(name.into(), std::env::var(name).unwrap_or(default));
    }
}

/// Makes the Node project the world's repository. `npm ci` then installs from a full cache.
pub fn node(world: &World) {
    copy(world, "node", "node_modules/");
    world.sh(&format!("cp '{}/npmrc' ~/.npmrc", folder()));
}
