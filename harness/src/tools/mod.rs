//! Everything that the model may call, and who may call it.
//!
//! ```text
//! Caller -> Offer -> Toolbox::prepare (the gate) -> Toolbox::run -> Lookup
//! ```

mod caller;
mod host;
mod lookup;
mod offer;
mod shared_evidence;
mod tool_ref;
mod toolbox;
mod visibility;

pub use caller::Caller;
pub use host::HostTool;
pub use lookup::{Lookup, LookupStatus, pages_of_whole_results};
pub use offer::Offer;
pub(crate) use offer::Offers;
pub use tool_ref::ToolRef;
pub(crate) use toolbox::{FailedLookup, Toolbox};
pub use visibility::{Material, Visibility};
