//! Users' names as identifiers that are free in C and in C++.

use rustc_hash::FxHashSet;

/// Keywords of C23 and C++23, and the macros in lower case that usual headers and compilers define.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char \
    class co_await co_return co_yield compl complex concept const const_cast consteval constexpr \
    constinit continue decltype default delete do double dynamic_cast else emit enum errno explicit \
    export extern false float for friend goto i386 if imaginary inline int linux long \
    math_errhandling mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq \
    private protected public register reinterpret_cast requires restrict return short signals signed \
    sizeof slots static static_assert static_cast stderr stdin stdout struct switch template this \
    thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned \
    using virtual void volatile while xor xor_eq";

/// A header with one of these names would hide the system's, or clash with the shared part.
const TAKEN_STEMS: &str = "alloca assert complex ctype endian errno fcntl features fenv float \
    inttypes limits locale malloc math memory poll pthread sched semaphore setjmp signal stdarg \
    stdatomic stdbool stddef stdint stdio stdlib string strings termios threads time unistd wai \
    wchar wctype";

/// What a monitor's files are called, and what its identifiers start with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(String);

impl Name {
    /// The name nearest to `text`, such as a file's stem.
    pub fn like(text: &str) -> Name {
        let name = identifier(text);
        let name = name.trim_matches('_');
        Name(match name.chars().next() {
            None => "rules".into(),
            Some('0'..='9') => format!("rules_{name}"),
            _ if is_among(TAKEN_STEMS, &name.to_lowercase()) => format!("{name}_rules"),
            _ => name.into(),
        })
    }

    pub(crate) fn upper(&self) -> String {
        self.0.to_uppercase()
    }
}

impl std::str::FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Name, String> {
        let name = Name::like(text);
        if name.0 == text {
            return Ok(name);
        }
        Err(format!("it must be a C identifier that no standard header has, such as `{name}`"))
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// Identifiers that must differ from each other.
#[derive(Default)]
pub(crate) struct Scope(FxHashSet<String>);

impl Scope {
    /// With those of the header's own names that a user's could spell.
    pub fn of_header(name: &Name) -> Scope {
        let upper = name.upper();
        let macros = ["STATE_BYTES", "EVENT_COUNT", "CHECK_COUNT", "WAI_H"];
        Scope(macros.iter().map(|it| format!("{upper}_{it}")).collect())
    }

    /// An identifier like `wanted`, with a number after it if that is taken.
    pub fn claim(&mut self, wanted: &str) -> String {
        let wanted = identifier(wanted);
        let mut name = wanted.clone();
        for number in 2.. {
            if self.0.insert(name.clone()) {
                break;
            }
            name = format!("{}_{number}", wanted.trim_end_matches('_'));
        }
        name
    }

    /// A struct's member, which has no prefix to set it apart from keywords, macros and types.
    pub fn claim_member(&mut self, wanted: &str) -> String {
        let name = identifier(wanted);
        let may_be_macro = name.chars().take(2).all(|char| !char.is_ascii_lowercase())
            && (name.len() > 1 || name == "I");
        let may_be_type = name.ends_with("_t") || name.starts_with("wai_");
        if !name.starts_with(|char: char| char.is_ascii_alphabetic()) {
            self.claim(&format!("field_{name}"))
        } else if may_be_macro || may_be_type || is_among(RESERVED, &name) {
            self.claim(&format!("{name}_"))
        } else {
            self.claim(&name)
        }
    }
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|other| other == word)
}

/// ASCII letters, digits and single underscores, since C++ reserves double ones.
fn identifier(text: &str) -> String {
    let mut chars: Vec<_> =
        text.chars().map(|char| if char.is_ascii_alphanumeric() { char } else { '_' }).collect();
    chars.dedup_by(|a, b| (*a, *b) == ('_', '_'));
    chars.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_avoid_keywords_macros_and_each_other() {
        let mut scope = Scope::default();
        let wanted = ["x", "X", "class", "class_", "NAN", "_Bool", "size_t", "MaxValue", "errno"];
        assert_eq!(
            wanted.map(|name| scope.claim_member(name)),
            ["x", "X", "class_", "class_2", "NAN_", "field_Bool", "size_t_", "MaxValue", "errno_"]
        );
    }

    #[test]
    fn any_stem_gives_a_name() {
        let names = ["arm", "my-robot", "2d", "limits", "ö"].map(|it| Name::like(it).to_string());
        assert_eq!(names, ["arm", "my_robot", "rules_2d", "limits_rules", "rules"]);
    }
}
