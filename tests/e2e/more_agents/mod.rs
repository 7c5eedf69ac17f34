//! The described agents. Those under `real` are the real programs, on the scripted model.

mod described;
mod real;
