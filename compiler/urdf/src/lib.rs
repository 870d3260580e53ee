//! Reads a URDF as the wai module that has its joints, limits and forward kinematics.
//!
//! The module only names the robot's numbers and chains its links. The arithmetic is in `std.arm`
//! and `std.trajectory`.

mod markup;
mod module;
mod robot;

/// The module's source, or why the description cannot be used.
pub fn to_wai(urdf: &str) -> Result<String, String> {
    let urdf = markup::skeleton(urdf.trim_start_matches('\u{feff}'))?;
    let parsed = urdf_rs::read_from_string(&urdf).map_err(|it| format!("it is no URDF: {it}"))?;
    robot::Robot::new(&parsed).map(|robot| module::write(&robot))
}

/// What to do with a description that still has macros.
pub const EXPAND_XACRO: &str = "expand it first, as in `xacro robot.urdf.xacro > robot.urdf`";
