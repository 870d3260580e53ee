//! A description, checked to be a tree of joints that each have one coordinate or none.

use std::collections::{BTreeMap, BTreeSet};

use urdf_rs::{JointLimit, JointType};

/// All links are worked out in one item, which may only expand so far.
const MAX_LINKS: usize = 128;

pub struct Robot<'d> {
    pub root: &'d str,
    /// Each comes after the one that carries its parent.
    pub joints: Vec<Joint<'d>>,
    /// The joints that move by themselves, in the file's order.
    pub driven: Vec<&'d urdf_rs::Joint>,
}

pub struct Joint<'d> {
    pub source: &'d urdf_rs::Joint,
    /// The index of the joint that carries its parent, unless that is the root.
    pub carrier: Option<usize>,
    /// How many joints lie between it and the root.
    pub depth: usize,
    /// None if it is fixed.
    pub drive: Option<Drive>,
    /// Whether this joint or one towards the root can move.
    pub moves: bool,
}

/// A joint's position is `multiplier` times that of a driven one, plus `offset`.
#[derive(Clone, Copy)]
pub struct Drive {
    pub driven: usize,
    pub multiplier: f64,
    pub offset: f64,
}

impl<'d> Robot<'d> {
    pub fn new(description: &'d urdf_rs::Robot) -> Result<Robot<'d>, String> {
        let (links, all) = (&description.links, &description.joints);
        if links.len() > MAX_LINKS || all.len() > MAX_LINKS {
            return Err(format!("it has more than {MAX_LINKS} links; describe the arm alone"));
        }
        require_distinct("link", links.iter().map(|link| &link.name))?;
        require_distinct("joint", all.iter().map(|joint| &joint.name))?;
        let root = root(description)?;
        let is_driven =
            |it: &&urdf_rs::Joint| it.joint_type != JointType::Fixed && it.mimic.is_none();
        let driven: Vec<_> = all.iter().filter(is_driven).collect();
        let (mut joints, mut carriers) = (Vec::<Joint>::new(), vec![(root, None::<usize>)]);
        while let Some((parent, carrier)) = carriers.pop() {
            for source in all.iter().filter(|joint| joint.parent.link == parent) {
                let about = |why: String| format!("the joint `{}` {why}", source.name);
                check(source).map_err(|why| about(why.into()))?;
                let drive = drive(source, all, &driven).map_err(about)?;
                let depth = carrier.map_or(0, |at| joints[at].depth + 1);
                let moves = drive.is_some() || carrier.is_some_and(|at| joints[at].moves);
                carriers.push((&source.child.link, Some(joints.len())));
                joints.push(Joint { source, carrier, depth, drive, moves });
            }
        }
        if let Some(lost) =
            all.iter().find(|it| joints.iter().all(|own| own.source.name != it.name))
        {
            return Err(format!("the joint `{}` lies on a loop, apart from `{root}`", lost.name));
        }
        if driven.is_empty() {
            return Err("it has no joint that moves".into());
        }
        Ok(Robot { root, joints, driven })
    }
}

/// The name as a field: each sign that cannot be in one is `_`.
pub fn identifier(name: &str) -> String {
    let field = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let can_start = field.starts_with(|c: char| !c.is_ascii_digit());
    if can_start { field } else { format!("_{field}") }
}

fn require_distinct<'d>(what: &str, names: impl Iterator<Item = &'d String>) -> Result<(), String> {
    let mut seen = BTreeMap::new();
    for name in names {
        match seen.insert(identifier(name), name) {
            Some(other) if other == name => return Err(format!("two {what}s are named `{name}`")),
            Some(other) => {
                let field = identifier(name);
                return Err(format!("the {what}s `{other}` and `{name}` would both be `{field}`"));
            }
            None => {}
        }
    }
    Ok(())
}

/// The one link that no joint carries.
fn root(description: &urdf_rs::Robot) -> Result<&str, String> {
    let links: BTreeSet<_> = description.links.iter().map(|link| link.name.as_str()).collect();
    let mut roots = links.clone();
    for urdf_rs::Joint { name, parent, child, .. } in &description.joints {
        if let Some(end) = [parent, child].into_iter().find(|end| !links.contains(&*end.link)) {
            return Err(format!("the joint `{name}` names `{}`, which is no link", end.link));
        }
        if !roots.remove(&*child.link) {
            return Err(format!("the link `{}` is the child of two joints", child.link));
        }
    }
    match Vec::from_iter(roots)[..] {
        [root] => Ok(root),
        [] => Err("it has no root link".into()),
        [first, second, ..] => Err(format!("no joint connects `{first}` with `{second}`")),
    }
}

fn check(joint: &urdf_rs::Joint) -> Result<(), &'static str> {
    let urdf_rs::Joint { origin, axis, limit, .. } = joint;
    if !origin.xyz.iter().chain(origin.rpy.iter()).all(|it| it.is_finite()) {
        return Err("has an `origin` that is not finite");
    }
    match joint.joint_type {
        JointType::Fixed => Ok(()),
        JointType::Floating | JointType::Planar | JointType::Spherical => Err(
            "has several degrees of freedom, which no `JointState` gives; leave it out, and place the arm by tf",
        ),
        _ if !length(&axis.xyz).is_normal() => Err("has an `axis` with no direction"),
        _ if !(limit.velocity >= 0.0 && limit.effort >= 0.0) => {
            Err("has a `velocity` or an `effort` below 0")
        }
        JointType::Continuous => Ok(()),
        _ if *limit == JointLimit::default() => Err("has no `limit`, or one of all zeros"),
        _ if limit.lower <= limit.upper => Ok(()),
        _ => Err("has its `lower` limit above its `upper`"),
    }
}

pub fn length(vector: &[f64; 3]) -> f64 {
    vector.iter().map(|it| it * it).sum::<f64>().sqrt()
}

/// Follows `mimic` to a driven joint.
fn drive(
    joint: &urdf_rs::Joint,
    all: &[urdf_rs::Joint],
    driven: &[&urdf_rs::Joint],
) -> Result<Option<Drive>, String> {
    if joint.joint_type == JointType::Fixed {
        return Ok(None);
    }
    let (mut leader, mut multiplier, mut offset) = (&joint.name, 1.0f64, 0.0f64);
    for _ in all {
        if let Some(driven) = driven.iter().position(|it| it.name == *leader) {
            return match multiplier.is_finite() && offset.is_finite() {
                true => Ok(Some(Drive { driven, multiplier, offset })),
                false => Err("has a `mimic` that is not finite".into()),
            };
        }
        let moving = all.iter().find(|it| it.name == *leader && it.joint_type != JointType::Fixed);
        let Some(mimic) = moving.and_then(|it| it.mimic.as_ref()) else {
            return Err(format!("mimics `{leader}`, which is no joint that moves"));
        };
        offset += multiplier * mimic.offset.unwrap_or(0.0);
        multiplier *= mimic.multiplier.unwrap_or(1.0);
        leader = &mimic.joint;
    }
    Err("mimics a ring of joints that mimic each other".into())
}
