# A room of 8 by 8 m with four posts, and a robot with a lidar that sees all round.
world: {width: 8, height: 8, step_time: 0.05, collision_mode: stop}

robot:
  kinematics: {name: diff}
  shape: {name: circle, radius: 0.2}
  state: [1.5, 1.5, 0.8]
  vel_max: [2, 3]
  vel_min: [-2, -3]
  sensors:
    - {name: lidar2d, range_min: 0, range_max: 6, angle_range: 6.2832, number: 120}

obstacle:
  - shape: {name: linestring, vertices: [[0, 0], [8, 0], [8, 8], [0, 8], [0, 0]]}
    state: [0, 0, 0]
  - number: 4
    distribution: {name: manual}
    shape: {name: circle, radius: 0.5}
    state: [[4, 4, 0], [2, 6, 0], [6, 2, 0], [6, 6, 0]]
