//! What SIGHUP does: it applies what can change while the bot runs, and names what cannot.

use anyhow::Result;

use crate::app::App;
use crate::config::Config;
use crate::schedules::Schedules;

/// `started` is the configuration that the connections were made with.
pub(super) async fn reload(app: &App, started: &Config, schedules: &mut Schedules) {
    let config = match apply(app, started, schedules).await {
        Ok(config) => config,
        Err(error) => {
            tracing::error!("kept the configuration as it was: {error:#}");
            return;
        }
    };
    let waiting = config.keys_that_need_a_restart(started);
    if waiting.is_empty() {
        app.record_config(&config).await;
        tracing::info!("reloaded the configuration");
    } else {
        let keys = waiting.join(", ");
        app.record_partial_reload(&config, &keys).await;
        tracing::warn!(
            "reloaded the configuration, except for these keys, which need a restart: {keys}"
        );
    }
}

/// Nothing is applied unless all of it can be.
async fn apply(app: &App, started: &Config, schedules: &mut Schedules) -> Result<Config> {
    let config = started.reload()?;
    let policy = config.policy()?;
    let runners = schedules.prepare(&config.schedules)?;
    app.set_allowlists(&config)?;
    tabular::set_local_zone(policy.timezone.clone());
    app.warn_of_other_timezones(&policy.timezone);
    app.bot.reconfigure(policy, config.bot_settings());
    schedules.replace(runners).await;
    Ok(config)
}
