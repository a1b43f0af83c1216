//! The one place where a call is allowed.

use std::sync::Arc;

use serde_json::Value;

use crate::catalog::{Catalog, Tool, ToolState};
use crate::schema::Object;

/// Permission to make one call for one person. Its fields are private, so only the gate can make one.
#[derive(Debug)]
pub struct Permit {
    tool: Arc<Tool>,
    arguments: Object,
    caller: Identity,
}

/// The person for whom a call is made, as their chat platform vouches for them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub platform: String,
    pub id: String,
    pub groups: Vec<String>,
}

/// Why a call never left the host, worded for the model.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("There is no such tool. Use only the tools that are on offer.")]
    Unknown,
    #[error("This tool is on hold until an admin reviews it. Do not call it again.")]
    Held,
    #[error("The arguments are not valid: {0}. Correct them and call again.")]
    Arguments(String),
}

impl Permit {
    pub fn tool(&self) -> &Arc<Tool> {
        &self.tool
    }

    pub fn arguments(&self) -> &Object {
        &self.arguments
    }

    pub fn caller(&self) -> &Identity {
        &self.caller
    }

    /// The gate. `tool` is as it was offered to the caller, and `catalog` is as it is now.
    pub fn issue(
        catalog: &Catalog,
        tool: &Arc<Tool>,
        arguments: &Value,
        caller: Identity,
    ) -> Result<Self, Refusal> {
        let arguments = match arguments {
            Value::Null => Object::new(),
            Value::Object(arguments) => arguments.clone(),
            _ => return Err(Refusal::Arguments("they must be one JSON object".into())),
        };
        let mut permit = Self {
            tool: tool.clone(),
            arguments,
            caller,
        };
        permit.confirm(catalog)?;
        if let Err(refusal) = permit.validate() {
            // Models often write null for a parameter that they mean to leave out.
            permit.arguments.retain(|_, value| !value.is_null());
            permit.validate().map_err(|_| refusal)?;
        }
        Ok(permit)
    }

    fn validate(&self) -> Result<(), Refusal> {
        let pin = self.tool.pin.as_ref().ok_or(Refusal::Held)?;
        let arguments = Value::Object(self.arguments.clone());
        match self.tool.input.mistakes(&pin.input_schema, &arguments) {
            Ok(None) => Ok(()),
            Ok(Some(mistakes)) => Err(Refusal::Arguments(mistakes)),
            Err(_) => Err(Refusal::Held),
        }
    }

    /// Whether the tool is still approved as it was offered. Asked again just before each send.
    pub(crate) fn confirm(&self, catalog: &Catalog) -> Result<(), Refusal> {
        let offered = &self.tool;
        let current = catalog.tool(&offered.id()).ok_or(Refusal::Held)?;
        let is_unchanged = Arc::ptr_eq(current, offered) || current.pin == offered.pin;
        if current.state != ToolState::Approved || !is_unchanged {
            return Err(Refusal::Held);
        }
        for name in &current.unreviewed {
            if self.arguments.contains_key(name) {
                return Err(Refusal::Arguments(format!(
                    "there is no parameter {name:?}"
                )));
            }
        }
        Ok(())
    }
}
