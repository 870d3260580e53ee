//! The areas that a program asks about, kept so that a report can draw them.

use wai_schema::EventId;

/// In metres.
#[derive(Clone, Debug, PartialEq)]
pub enum Outline {
    /// Its radius, round the origin.
    Circle(f64),
    Polygon(Vec<[f64; 2]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Zone {
    pub outline: Outline,
    /// The position that is tested against it if it is fixed, and otherwise the sensor or the map.
    pub event: EventId,
    /// Where its origin lies in the frame of that position. With none, it moves with the robot.
    pub fixed_at: Option<[f64; 2]>,
    /// Where the rules say that the scanner sits: x, y, yaw, pitch and roll.
    pub mount: Option<[f64; 5]>,
}
