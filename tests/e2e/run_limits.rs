//! How a run ends at a limit or an interrupt, what it reports, and how it is continued.
