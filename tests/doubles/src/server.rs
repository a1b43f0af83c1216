//! A loopback server that can go down and come back, and a blocking HTTP client.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::LazyLock;
use std::thread::JoinHandle;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::HeaderMap;
use axum::serve::ListenerExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use crate::PATIENCE;

/// A loopback port that no other test can be given. It refuses connections until something listens on it.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        Self(bind((Ipv4Addr::LOCALHOST, 0).into()))
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().expect("a bound socket")
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.address())
    }
}

/// An HTTP response. Its status is 0 if there was none.
#[derive(Debug, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

/// A client that uses no proxy and follows no redirect. Pass its requests to [`send`].
pub fn http() -> &'static reqwest::Client {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
        let builder = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        builder
            .tls_certs_only([])
            .pool_max_idle_per_host(0)
            .timeout(PATIENCE)
            .build()
            .expect("a client")
    });
    &CLIENT
}

pub fn send(request: reqwest::RequestBuilder) -> Reply {
    block_on(async {
        let Ok(response) = request.send().await else {
            return Reply::default();
        };
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        Reply {
            status,
            headers,
            body: response.text().await.unwrap_or_default(),
        }
    })
}

/// Runs a future from blocking code, even if that code is inside an async test.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .expect("a runtime")
    });
    let outcome = std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A server with a runtime to itself, so that stopping it cuts every connection, as a crash would.
pub struct Server {
    pub port: Port,
    serve: Box<dyn Fn(TcpListener) -> BoxFuture<'static, ()> + Send + Sync>,
    running: Mutex<Option<(oneshot::Sender<()>, JoinHandle<()>)>>,
}

impl Server {
    pub fn http(port: Port, router: Router) -> Self {
        let router = router.layer(DefaultBodyLimit::disable());
        Self::tcp(port, move |listener| {
            let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
            let serving = axum::serve(listener, router.clone().into_make_service());
            Box::pin(async { serving.await.expect("serving never ends") })
        })
    }

    pub fn tcp(
        port: Port,
        serve: impl Fn(TcpListener) -> BoxFuture<'static, ()> + Send + Sync + 'static,
    ) -> Self {
        let server = Self {
            port,
            serve: Box::new(serve),
            running: Mutex::default(),
        };
        server.start();
        server
    }

    pub fn start(&self) {
        self.running.lock().get_or_insert_with(|| {
            let runtime = Builder::new_current_thread()
                .enable_all()
                .build()
                .expect("a runtime");
            let context = runtime.enter();
            runtime.spawn((self.serve)(
                bind(self.port.address())
                    .listen(4096)
                    .expect("a reserved port"),
            ));
            drop(context);
            let (stop, stopped) = oneshot::channel();
            (
                stop,
                std::thread::spawn(move || drop(runtime.block_on(stopped))),
            )
        });
    }

    pub fn stop(&self) {
        if let Some((stop, thread)) = self.running.lock().take() {
            drop(stop);
            thread.join().expect("a server's thread only waits");
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Ends the calling handler's connection without a response, by unwinding the task that serves it.
pub(crate) fn hang_up() -> ! {
    std::panic::resume_unwind(Box::new(()))
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

/// A query string or form, as a JSON object of strings.
pub(crate) fn form(encoded: &[u8]) -> serde_json::Value {
    url::form_urlencoded::parse(encoded)
        .map(|(key, value)| (key.into_owned(), value.into_owned()))
        .collect()
}

fn bind(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().expect("a socket");
    socket.set_reuseaddr(true).expect("SO_REUSEADDR");
    socket.bind(address).expect("a loopback port");
    socket
}
