//! Sends keyboard and mouse input to a tab. The page gets the same trusted events as it would from a person.

use scrape_core::config::Key;
use scrape_core::response::FetchError;
use serde_json::{Value, json};

use super::tab::TabSession;

const DELETE: Key = Key::Named { name: "Delete", key_code: 46 };
/// The bit for the shift key in an event's modifiers.
const SHIFT: u8 = 8;

/// Moves the mouse to a point of the viewport, which has an `x` and a `y`, and clicks there.
pub(super) async fn click(session: &TabSession, point: &Value) -> Result<(), FetchError> {
    for (kind, button, count) in [("mouseMoved", "none", 0), ("mousePressed", "left", 1), ("mouseReleased", "left", 1)]
    {
        let event = json!({ "type": kind, "x": point["x"], "y": point["y"], "button": button, "clickCount": count });
        session.call("Input.dispatchMouseEvent", event).await?;
    }
    Ok(())
}

/// Replaces the selection in the focused field by typing `text`.
pub(super) async fn type_text(session: &TabSession, text: &str) -> Result<(), FetchError> {
    if text.is_empty() {
        return press(session, DELETE).await;
    }
    for character in text.chars() {
        if character.is_control() {
            // As keys, a line break would submit the form and a tab would leave the field.
            session.call("Input.insertText", json!({ "text": character })).await?;
        } else {
            press(session, Key::Character(character)).await?;
        }
    }
    Ok(())
}

/// Presses and releases a key in the element that has the focus.
pub(super) async fn press(session: &TabSession, key: Key) -> Result<(), FetchError> {
    let mut event = describe(key);
    event["type"] = json!("keyDown");
    session.call("Input.dispatchKeyEvent", event.clone()).await?;
    event["type"] = json!("keyUp");
    session.call("Input.dispatchKeyEvent", event).await?;
    Ok(())
}

/// Returns the fields of a key's events. `text` is what the key types.
fn describe(key: Key) -> Value {
    match key {
        Key::Named { name: "Space", .. } | Key::Character(' ') => {
            json!({ "key": " ", "code": "Space", "windowsVirtualKeyCode": b' ', "text": " " })
        }
        Key::Named { name, key_code } => {
            let text = if name == "Enter" { "\r" } else { "" };
            json!({ "key": name, "code": name, "windowsVirtualKeyCode": key_code, "text": text })
        }
        Key::Character(character) if character.is_ascii_alphanumeric() => {
            let upper_case = character.to_ascii_uppercase();
            let kind = if character.is_ascii_digit() { "Digit" } else { "Key" };
            json!({
                "key": character,
                "code": format!("{kind}{upper_case}"),
                "windowsVirtualKeyCode": u32::from(upper_case),
                "modifiers": if character.is_ascii_uppercase() { SHIFT } else { 0 },
                "text": character,
            })
        }
        Key::Character(character) => json!({ "key": character, "text": character }),
    }
}
