//! The operations behind the commands. Each plans, records its intent, acts, and undoes a failure.
//!
//! A module here uses only the modules that are listed before it. tests/layers.rs holds them to that.

pub mod context;

pub mod worktree;

pub mod recovery;

pub mod lookup;

pub mod accounts;

pub mod worker;

pub mod spawn;

pub mod retire;

pub mod review;

pub mod merge;

pub mod landing;

pub mod tickets;

pub mod goal;

pub mod run;

pub mod headless;

pub mod inspect;

pub mod main_agent;

pub mod init;

pub mod doctor;
