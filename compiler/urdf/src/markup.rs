//! What the parser may see of a file.

use quick_xml::Reader;
use quick_xml::events::Event;

const MAX_BYTES: usize = 16 << 20;

/// The joints and the bare links. The parser would refuse a file for a flaw in a mesh or a texture,
/// and would skip a macro's joints in silence.
pub fn skeleton(text: &str) -> Result<String, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("a URDF may have at most {} MiB", MAX_BYTES >> 20));
    }
    let on_line = |offset: u64, fault: &str| {
        let breaks = text.bytes().take(offset as usize).filter(|&byte| byte == b'\n').count();
        Err(format!("line {} {fault}", breaks + 1))
    };
    let (mut reader, mut kept) = (Reader::from_str(text), String::new());
    // For each open element, whether it is kept.
    let (mut open, mut is_in_joint) = (Vec::new(), false);
    reader.config_mut().expand_empty_elements = true;
    loop {
        let start = reader.buffer_position();
        match reader.read_event() {
            Ok(Event::Start(tag)) => {
                let name = tag.name().into_inner();
                if name.starts_with(b"xacro:") || tag.windows(2).any(|pair| pair == b"${") {
                    return on_line(start, &format!("is xacro: {}", crate::EXPAND_XACRO));
                }
                open.push(match open.len() {
                    0 if name == b"robot" && kept.is_empty() => true,
                    0 => return on_line(start, "lies outside the one `<robot>` of a URDF"),
                    1 => {
                        is_in_joint = name == b"joint";
                        is_in_joint || name == b"link"
                    }
                    2 => is_in_joint,
                    _ => false,
                });
                if open.ends_with(&[true]) {
                    kept += &format!("<{}>", String::from_utf8_lossy(&tag));
                }
            }
            Ok(Event::End(tag)) => {
                if open.pop() == Some(true) {
                    kept += &format!("</{}>", String::from_utf8_lossy(&tag));
                }
            }
            Ok(Event::Eof) if open.is_empty() && !kept.is_empty() => return Ok(kept),
            Ok(Event::Eof) => return Err("it ends with no `</robot>`".into()),
            Ok(_) => {}
            Err(fault) => return on_line(reader.error_position(), &format!("is no XML: {fault}")),
        }
    }
}
