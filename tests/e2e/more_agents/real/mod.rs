//! pi, Copilot, OpenCode, Gemini and Grok.

/// Makes a test for each of those agents, which passes its name to `$check`.
macro_rules! for_each_agent {
    ($check:ident) => {
        for_each_agent!($check: pi, copilot, opencode, gemini, grok);
    };
    ($check:ident: $($agent:ident),*) => {$(
        #[test]
        fn $agent() {
            $check(stringify!($agent));
        }
    )*};
}

mod contract;
mod headless;
mod person;
mod probe;
mod together;
