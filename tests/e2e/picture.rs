//! Stages the README's picture: the board over real agents on the scripted model.
//! `scripts/picture` has it written, and can have further pictures written for a check by eye.

use std::num::NonZeroU16;
use std::path::Path;

use crate::support::{Agent, World, assert_has};

const SIZE: (u16, u16) = (150, 25);
const CELL: (f32, f32) = (8.4, 18.0);
const MARGIN: f32 = 14.0;

/// A terminal's colours.
struct Theme {
    name: &'static str,
    paper: &'static str,
    ink: &'static str,
    /// The eight basic colours, and dark grey.
    palette: [&'static str; 9],
}

const DARK: Theme = Theme {
    name: "dark",
    paper: "#16181d",
    ink: "#d5d9e0",
    palette: [
        "#16181d", "#ef7a85", "#94d082", "#e9c46a", "#74aef0", "#c792ea", "#62cfd6", "#d5d9e0",
        "#5a6170",
    ],
};
/// The Tango colours on white, whose yellow is hard to read.
const LIGHT: Theme = Theme {
    name: "light",
    paper: "#ffffff",
    ink: "#2e3436",
    palette: [
        "#2e3436", "#cc0000", "#4e9a06", "#c4a000", "#3465a4", "#75507b", "#06989a", "#d3d7cf",
        "#555753",
    ],
};

const SEARCH: &str = r#"from shop.catalogue import Product, products


def search(query: str) -> list[Product]:
    """Finds the products that match."""
    words = query.split()
    return [p for p in products() if p.matches(words)]
"#;
const RANKED_SEARCH: &str = r#"from shop.catalogue import Product, products


def search(query: str) -> list[Product]:
    """Finds the products that match."""
    words = query.lower().split()
    found = [p for p in products() if p.matches(words)]
    # A match in the title counts most.
    found.sort(key=lambda p: p.score(words, "title"))
    return found[:20]
"#;

fn writes(file: &str, lines: usize, summary: &str) -> String {
    format!(
        "run: seq {lines} > {file}; git add {file}; git commit -qm 'Add {file}'\nsay: FLEET_WORKER_DONE: {summary}"
    )
}

#[test]
fn the_board_shows_a_real_agents_permission_prompt_and_a_diff_beside_the_list() {
    let world = World::with_repo_at("shop").with_agents();
    world.configure("checks = ['git diff --check HEAD~']\n[permissions]\nallow = ['Bash(seq *)']");
    world.write("shop/search.py", SEARCH);
    world.sh("git add .; git commit -qm Search");
    world.spawn_real(
        Agent::Claude,
        "schema",
        &writes("schema.sql", 48, "Orders and refunds have their tables"),
        &[],
    );
    world.spawn_real(
        Agent::Codex,
        "docs",
        &writes("GUIDE.md", 131, "The guide covers refunds"),
        &[],
    );
    world.spawn_real(
        Agent::Claude,
        "search",
        &writes("words.txt", 86, "Search ranks by relevance"),
        &[],
    );
    world.fleet(&["wait", "--all", "--timeout", "90s"]).exits(0);
    std::fs::write(world.worktree("search").join("search.py"), RANKED_SEARCH).unwrap();
    world.sh_in(&world.worktree("search"), "git commit -qam Rank");
    world.fleet(&["verify", "schema", "docs"]).exits(0);
    world.fleet(&["merge", "schema"]).exits(0);
    world.spawn_real(Agent::Codex, "checkout", "hold: never", &[]);
    world.spawn_real(
        Agent::Codex,
        "emails",
        "say: FLEET_WORKER_BLOCKED: Which sender address should receipts use?",
        &[],
    );
    world.rest("emails", 4);
    let brief = "Add the refund routes.\nhold: resized\nask: npm install stripe";
    world.spawn_real(Agent::Claude, "api", brief, &[]);
    world.tmux(&["resize-window", "-t", &world.pane("api"), "-x", "86", "-y", "21"]);
    world.open_gate("resized");
    world.reaches("api", "waiting");

    let board = world.window(SIZE, "fleet board");

    board
        .shows(&["▌● api", "waiting"])
        .shows(&["checkout", "running"])
        .shows(&["schema", "merged", "+48"]);
    board.shows(&["Do you want to proceed?"]).shows(&["to cancel"]).shows(&["2 need you"]);
    board
        .shows(&["stripe"])
        .shows(&["search", "↓"])
        .click("search")
        .shows(&["╭ search"])
        .click("Diff")
        .click("found.sort");
    board.shows(&["▌", "found.sort"]).press(&["c", "This puts the best match last.", "Enter"]);
    board.shows(&["┃ This puts the best match last."]).shows(&["1 unsent comment"]);
    let picture = svg(&board.styled(), SIZE, &DARK);
    assert_has(&picture, "lambda");
    if let Some(path) = std::env::var_os("FLEET_PICTURE") {
        assert!(
            !picture.contains("/var/tmp"),
            "the picture shows a temporary folder:\n{}",
            board.screen()
        );
        std::fs::write(path, picture).unwrap();
    }
    if let Some(folder) = std::env::var_os("FLEET_GALLERY") {
        draw_gallery(&world, Path::new(&folder));
    }
}

/// Draws the list, the diff and the help, in a small and a large terminal, each light and dark.
fn draw_gallery(world: &World, folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    for size in [(80, 24), (200, 50)] {
        for theme @ Theme { name, paper, ink, .. } in [&DARK, &LIGHT] {
            let line = format!("tmux set -w window-style 'fg={ink},bg={paper}'; fleet board");
            let board = world.window(size, &line);
            let draw = |view: &str| {
                let path = folder.join(format!("{}x{}-{name}-{view}.svg", size.0, size.1));
                std::fs::write(path, svg(&board.styled(), size, theme)).unwrap();
            };
            board.shows(&["to cancel"]).shows(&["search", "+91", "↓"]);
            draw("list");
            board.click("search").press(&["d"]).shows(&["┃ This puts"]);
            draw("diff");
            board.press(&["Escape"]).shows(&["TASK"]).press(&["?"]).shows(&["Keys"]);
            draw("help");
        }
    }
}

fn svg(styled: &str, size: (u16, u16), theme: &Theme) -> String {
    let mut terminal =
        vt100::Parser::new(NonZeroU16::new(size.1).unwrap(), NonZeroU16::new(size.0).unwrap(), 0);
    terminal.process(styled.replace('\n', "\r\n").as_bytes());
    let [width, height] =
        [f32::from(size.0) * CELL.0, f32::from(size.1) * CELL.1].map(|it| it + 2.0 * MARGIN);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width:.0} {height:.0}' font-size='14' \
         font-family='Menlo, DejaVu Sans Mono, Consolas, monospace'>\n<rect width='100%' height='100%' rx='8' fill='{}'/>\n",
        theme.paper
    );
    for row in 0..size.1 {
        let cells: Vec<_> = (0..size.0)
            .map(|column| (column, terminal.screen().cell(row, column).unwrap()))
            .collect();
        let (left, top) =
            (|column: u16| MARGIN + f32::from(column) * CELL.0, MARGIN + f32::from(row) * CELL.1);
        for run in cells.chunk_by(|one, other| look(one.1, theme) == look(other.1, theme)) {
            let (paper, attributes) = look(run[0].1, theme);
            if paper != theme.paper {
                let (x, width) = (left(run[0].0), run.len() as f32 * CELL.0);
                svg += &format!(
                    "<rect x='{x:.1}' y='{top}' width='{width:.1}' height='{}' fill='{paper}'/>",
                    CELL.1
                );
            }
            // Each character is placed, since the reader's font may have any width.
            let inked = run.iter().filter(|(_, cell)| !cell.contents().trim().is_empty());
            let (places, text): (Vec<_>, String) = inked
                .map(|(column, cell)| (format!("{:.0}", left(*column)), cell.contents()))
                .unzip();
            if !text.is_empty() {
                let text = text.replace('&', "&amp;").replace('<', "&lt;");
                svg += &format!(
                    "<text x='{}' y='{}' {attributes}>{text}</text>",
                    places.join(" "),
                    top + 14.0
                );
            }
        }
        svg.push('\n');
    }
    svg + "</svg>\n"
}

/// The cell's background, and the attributes of its text.
fn look(cell: &vt100::Cell, theme: &Theme) -> (String, String) {
    let (mut ink, mut paper) =
        (colour(cell.fgcolor(), theme.ink, theme), colour(cell.bgcolor(), theme.paper, theme));
    if cell.inverse() {
        std::mem::swap(&mut ink, &mut paper);
    }
    let weight = if cell.bold() {
        " font-weight='bold'"
    } else if cell.dim() {
        " opacity='.6'"
    } else {
        ""
    };
    let slant = if cell.italic() { " font-style='italic'" } else { "" };
    (paper, format!("fill='{ink}'{weight}{slant}"))
}

fn colour(colour: vt100::Color, default: &str, theme: &Theme) -> String {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let [red, green, blue] = match colour {
        vt100::Color::Default => return default.into(),
        vt100::Color::Idx(index @ ..=8) => return theme.palette[usize::from(index)].into(),
        vt100::Color::Idx(bright @ ..16) => return theme.palette[usize::from(bright - 8)].into(),
        vt100::Color::Idx(grey @ 232..) => [8 + 10 * (grey - 232); 3],
        vt100::Color::Idx(cube) => [36, 6, 1].map(|unit| level((cube - 16) / unit % 6)),
        vt100::Color::Rgb(red, green, blue) => [red, green, blue],
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}
