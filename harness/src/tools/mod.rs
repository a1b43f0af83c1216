//! Everything that the model may call, and who may call it.
//!
//! ```text
//! Caller -> Offer -> Toolbox::prepare (the gate) -> Toolbox::run -> Lookup
//! ```

mod caller;
mod directory;
mod host;
mod lookup;
mod offer;
mod shared_evidence;
mod tool_ref;
mod toolbox;
mod visibility;

pub use caller::Caller;
pub use host::{HostTool, proposed_note};
pub use lookup::{Lookup, LookupStatus, pages_of_whole_results};
pub(crate) use offer::Offers;
pub use offer::{Offer, OfferInputs};
pub use tool_ref::ToolRef;
pub(crate) use toolbox::{FailedLookup, Toolbox};
pub use visibility::{Material, Visibility};
