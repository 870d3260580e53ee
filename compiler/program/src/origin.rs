//! Tells a program that is as the front end left it from one that was built or changed by hand.

use std::sync::{Arc, Weak};

use crate::Program;

/// Where the front end put the program. While this points there, safe code can change the program
/// only by copying or moving it elsewhere.
#[derive(Clone, Debug, Default)]
pub struct Origin(Weak<Program>);

/// It is no part of what a program means.
impl PartialEq for Origin {
    fn eq(&self, _: &Origin) -> bool {
        true
    }
}

impl Program {
    /// # Safety
    ///
    /// The program must be as the front end made it. Code for it is run without tests of the
    /// offsets and indices that the program holds.
    pub unsafe fn seal(self) -> Arc<Program> {
        Arc::new_cyclic(|place| Program { origin: Origin(place.clone()), ..self })
    }

    pub fn is_sealed(&self) -> bool {
        std::ptr::eq(self.origin.0.as_ptr(), self)
    }
}
