//! The operator's colour as a stylesheet. Whatever it is, text on it and in it stays readable.

use hookhaul_shared::settings::Colour;

const WHITE: Colour = Colour([255; 3]);
const BLACK: Colour = Colour([0; 3]);
/// No background of a link is darker in the light theme, or lighter in the dark one.
const GROUNDS: [Colour; 2] = [Colour([0xed, 0xec, 0xee]), Colour([0x2e, 0x2a, 0x34])];
/// What WCAG asks of text.
const READABLE: f64 = 4.5;

pub fn stylesheet(accent: Colour) -> String {
    let on_accent = if contrast(accent, WHITE) >= READABLE { WHITE } else { BLACK };
    let (light, dark) = (readable(accent, GROUNDS[0], BLACK), readable(accent, GROUNDS[1], WHITE));
    format!(":root {{ --accent: {accent}; --on-accent: {on_accent}; --link: light-dark({light}, {dark}); }}\n")
}

/// The colour, mixed with as little `ink` as will do.
fn readable(colour: Colour, ground: Colour, ink: Colour) -> Colour {
    let mixed = |parts: u16| {
        Colour([0, 1, 2].map(|at| ((u16::from(colour.0[at]) * (20 - parts) + u16::from(ink.0[at]) * parts) / 20) as u8))
    };
    (0..20).map(mixed).find(|mixed| contrast(*mixed, ground) >= READABLE).unwrap_or(ink)
}

fn contrast(one: Colour, other: Colour) -> f64 {
    let [one, other] = [one, other].map(|colour| luminance(colour) + 0.05);
    one.max(other) / one.min(other)
}

fn luminance(Colour(channels): Colour) -> f64 {
    let linear = |share: f64| if share <= 0.04045 { share / 12.92 } else { ((share + 0.055) / 1.055).powf(2.4) };
    let [red, green, blue] = channels.map(|channel| linear(f64::from(channel) / 255.0));
    0.2126 * red + 0.7152 * green + 0.0722 * blue
}
