//! Parses ROS message definitions.
