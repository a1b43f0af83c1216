//! The one place where a call is allowed.

use std::sync::Arc;

use serde_json::Value;

use crate::catalog::{Catalog, Tool, ToolState};
use crate::schema::Object;

/// Leave to make one call. Its fields are private, so only the gate makes one.
#[derive(Debug)]
pub struct Permit {
    tool: Arc<Tool>,
    arguments: Object,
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

    pub(crate) fn arguments(&self) -> &Object {
        &self.arguments
    }

    pub(crate) fn issue(
        catalog: &Catalog,
        offered: &[Arc<Tool>],
        alias: &str,
        arguments: &Value,
    ) -> Result<Self, Refusal> {
        let tool = offered
            .iter()
            .find(|tool| tool.alias == alias)
            .ok_or(Refusal::Unknown)?;
        let arguments = match arguments {
            Value::Null => Object::new(),
            Value::Object(arguments) => arguments.clone(),
            _ => return Err(Refusal::Arguments("they must be one JSON object".into())),
        };
        let mut permit = Self {
            tool: tool.clone(),
            arguments,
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
        match self
            .tool
            .input
            .mistakes(&pin.input_schema, &self.arguments.clone().into())
        {
            Ok(None) => Ok(()),
            Ok(Some(mistakes)) => Err(Refusal::Arguments(mistakes)),
            Err(_) => Err(Refusal::Held),
        }
    }

    /// Whether the tool is still approved as it was offered. Asked again just before each send.
    pub(crate) fn confirm(&self, catalog: &Catalog) -> Result<(), Refusal> {
        let offered = &self.tool;
        let current = catalog
            .tools
            .iter()
            .find(|tool| tool.name == offered.name && tool.server == offered.server)
            .filter(|tool| tool.state == ToolState::Approved)
            .filter(|tool| Arc::ptr_eq(tool, offered) || tool.pin == offered.pin)
            .ok_or(Refusal::Held)?;
        match current
            .unreviewed
            .iter()
            .find(|name| self.arguments.contains_key(*name))
        {
            Some(name) => Err(Refusal::Arguments(format!(
                "there is no parameter {name:?}"
            ))),
            None => Ok(()),
        }
    }
}
