//! Declares the sources, each in one line of the world.

use super::Source;

/// Where a source is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Head,
    Aws,
    /// It is read only after a failure, so its silence proves nothing.
    AwsOnDemand,
}

/// Makes `Source` and `World`. A source is written `field: Value = Name from Origin`.
macro_rules! world {
    (
        sources { $($(#[$doc:meta])* $field:ident: $value:ty = $source:ident from $origin:ident,)+ }
        others { $($others:tt)+ }
    ) => {
        crate::words! {
            /// Something that is watched on its own clock.
            pub enum Source { $($source,)+ }
        }

        /// All that is known at one moment. Cheap to clone.
        #[derive(Clone, Debug, Default)]
        pub struct World {
            $($(#[$doc])* pub $field: Observation<$value>,)+
            $($others)+
        }

        impl Source {
            fn origin(self) -> source::Origin {
                match self { $(Self::$source => source::Origin::$origin,)+ }
            }
        }

        impl World {
            pub fn status(&self, source: Source) -> &SourceStatus {
                match source { $(Source::$source => &self.$field.status,)+ }
            }

            pub fn status_mut(&mut self, source: Source) -> &mut SourceStatus {
                match source { $(Source::$source => &mut self.$field.status,)+ }
            }
        }
    };
}
pub(super) use world;

impl Source {
    pub fn is_aws(self) -> bool {
        self.origin() != Origin::Head
    }

    pub fn is_on_demand(self) -> bool {
        self.origin() == Origin::AwsOnDemand
    }
}
