//! What stands before a hosted MCP server: an OAuth authorization server, and redirects.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::server::{Server, form, header};
use crate::traffic::status;
use crate::{Mcp, Port, http, text};

/// Serves `/mcp` to holders of a token, by relaying POSTs to an [`Mcp`]. Refresh tokens work once.
pub struct Gateway {
    shared: Arc<Shared>,
    _server: Server,
}

struct Shared {
    origin: String,
    upstream: String,
    grants: Mutex<Grants>,
}

#[derive(Default)]
struct Grants {
    /// Each code's PKCE challenge.
    codes: HashMap<String, String>,
    access: HashSet<String>,
    refresh: HashSet<String>,
    granted: Vec<String>,
}

impl Gateway {
    /// The secret of every client, registered or dynamic.
    pub const CLIENT_SECRET: &str = "cs-Hn5wRb8kTz3YpD7m";

    pub fn before(mcp: &Mcp) -> Self {
        Self::with_token_host(mcp, "127.0.0.1")
    }

    /// `host` is the name of loopback that the token endpoint's address has.
    pub fn with_token_host(mcp: &Mcp, host: &str) -> Self {
        let port = Port::reserve();
        let origin = port.origin();
        let upstream = mcp.url();
        let resource =
            json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]});
        let authority = json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("http://{host}:{}/token", port.address().port()),
            "registration_endpoint": format!("{origin}/register"),
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["client_secret_post"],
        });
        let client = json!({"client_id": "dynamic", "client_secret": Self::CLIENT_SECRET, "redirect_uris": []});
        let elsewhere = Redirect::temporary(&upstream);
        let shared = Arc::new(Shared {
            origin,
            upstream,
            grants: Mutex::default(),
        });
        let router = Router::new()
            .route(
                "/.well-known/oauth-protected-resource/mcp",
                get(Json(resource)),
            )
            .route(
                "/.well-known/oauth-authorization-server",
                get(Json(authority)),
            )
            .route("/register", post(Json(client)))
            .route("/authorize", get(authorize))
            .route("/token", post(token))
            .route("/mcp", any(guard))
            .route("/open", any(relay))
            .route("/moved/here", any(Redirect::temporary("/open")))
            .route("/moved/elsewhere", any(elsewhere));
        Self {
            _server: Server::http(port, router.with_state(shared.clone())),
            shared,
        }
    }

    /// `/mcp` needs a token. `/moved/here` redirects within the origin, and `/moved/elsewhere` out of it.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.shared.origin)
    }

    /// The `grant_type` of each token issued so far.
    pub fn granted(&self) -> Vec<String> {
        self.shared.grants.lock().granted.clone()
    }

    pub fn revoke_access_tokens(&self) {
        self.shared.grants.lock().access.clear();
    }

    pub fn revoke_refresh_tokens(&self) {
        self.shared.grants.lock().refresh.clear();
    }
}

/// The person consents at once.
async fn authorize(State(shared): State<Arc<Shared>>, RawQuery(query): RawQuery) -> Redirect {
    let asked = form(query.unwrap_or_default().as_bytes());
    let mut grants = shared.grants.lock();
    let code = format!("code-{}", grants.granted.len());
    grants
        .codes
        .insert(code.clone(), text(&asked["code_challenge"]).into());
    Redirect::to(&format!(
        "{}?code={code}&state={}",
        text(&asked["redirect_uri"]),
        text(&asked["state"])
    ))
}

async fn token(
    State(shared): State<Arc<Shared>>,
    body: Bytes,
) -> (axum::http::StatusCode, Json<Value>) {
    let asked = form(&body);
    let mut grants = shared.grants.lock();
    if asked["client_secret"] != Gateway::CLIENT_SECRET {
        return (status(401), Json(json!({"error": "invalid_client"})));
    }
    let proof = URL_SAFE_NO_PAD.encode(Sha256::digest(text(&asked["code_verifier"])));
    let earned = match text(&asked["grant_type"]) {
        "authorization_code" => grants.codes.remove(text(&asked["code"])) == Some(proof),
        "refresh_token" => grants.refresh.remove(text(&asked["refresh_token"])),
        other => other == "client_credentials",
    };
    if !earned || asked["resource"] != format!("{}/mcp", shared.origin) {
        return (status(400), Json(json!({"error": "invalid_grant"})));
    }
    grants.granted.push(text(&asked["grant_type"]).into());
    let [access, refresh] =
        ["access", "refresh"].map(|kind| format!("Zq{kind}{}", grants.granted.len()));
    grants.access.insert(format!("Bearer {access}"));
    grants.refresh.insert(refresh.clone());
    let tokens = json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600});
    (status(200), Json(tokens))
}

async fn guard(
    shared: State<Arc<Shared>>,
    verb: Method,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if shared
        .grants
        .lock()
        .access
        .contains(header(&headers, "authorization"))
    {
        return relay(shared, verb, headers, body).await;
    }
    let challenge = format!(
        r#"Bearer resource_metadata="{}/.well-known/oauth-protected-resource/mcp""#,
        shared.origin
    );
    (status(401), [("www-authenticate", challenge)]).into_response()
}

/// Like a serverless host, it answers 403 to anything but a POST.
async fn relay(
    shared: State<Arc<Shared>>,
    verb: Method,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if verb != Method::POST {
        return status(403).into_response();
    }
    match http()
        .post(&shared.upstream)
        .headers(headers)
        .body(body)
        .send()
        .await
    {
        Ok(reply) => (
            reply.status(),
            reply.headers().clone(),
            reply.bytes().await.unwrap_or_default(),
        )
            .into_response(),
        Err(_) => status(502).into_response(),
    }
}
