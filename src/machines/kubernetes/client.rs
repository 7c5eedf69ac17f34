//! Makes the client for a kubeconfig.
//!
//! A small cluster may serve the very certificate that its kubeconfig names as the authority. kubectl accepts that,
//! and rustls does not, so such a cluster gets a client with one more rule.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tower::{BoxError, ServiceBuilder};

/// How long a client is used while its kubeconfig stays the same. The files that this names may be renewed.
const KEPT_FOR: Duration = Duration::from_mins(5);

/// The last client. Making one may run a sign-in program, which must not happen for each look at each pod.
static KEPT: Mutex<Option<Kept>> = Mutex::const_new(None);

struct Kept {
    client: Client,
    /// The context and the kubeconfig.
    source: Value,
    made_at: Instant,
}

/// The client for this context of the user's kubeconfig as it is now, or else for its current context.
pub async fn for_context(context: Option<String>) -> Result<Client, BoxError> {
    let kubeconfig = Kubeconfig::read()?;
    let source = json!([context, kubeconfig]);
    let mut kept = KEPT.lock().await;
    if let Some(kept) =
        kept.as_ref().filter(|it| it.source == source && it.made_at.elapsed() < KEPT_FOR)
    {
        return Ok(kept.client.clone());
    }
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let client = for_config(Config::from_custom_kubeconfig(kubeconfig, &options).await?)?;
    Ok(kept.insert(Kept { client, source, made_at: Instant::now() }).client.clone())
}

fn for_config(config: Config) -> Result<Client, BoxError> {
    let Some((name, certificate)) = authority_that_names_the_server(&config) else {
        return Ok(Client::try_from(config)?);
    };
    let mut tls = config.rustls_client_config()?;
    tls.dangerous().set_certificate_verifier(Arc::new(OwnAuthority::new(certificate)?));
    let https = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_only()
        .with_server_name_resolver(FixedServerNameResolver::new(name))
        .enable_http1()
        .build();
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(https));
    Ok(Client::new(service, config.default_namespace))
}

/// The server's name and the kubeconfig's authority, if that is a certificate for this name.
fn authority_that_names_the_server(
    config: &Config,
) -> Option<(ServerName<'static>, CertificateDer<'static>)> {
    let is_direct = config.proxy_url.is_none() && !config.accept_invalid_certs;
    let [authority] = config.root_cert.as_deref().filter(|_| is_direct)? else { return None };
    let host = config.tls_server_name.as_deref().or(config.cluster_url.host())?;
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok()?;
    let certificate = CertificateDer::from(authority.clone());
    verify_server_name(&ParsedCertificate::try_from(&certificate).ok()?, &name).ok()?;
    Some((name, certificate))
}

/// Accepts what the authority has signed, and the authority's own certificate.
#[derive(Debug)]
struct OwnAuthority {
    certificate: CertificateDer<'static>,
    usual: Arc<WebPkiServerVerifier>,
}

impl OwnAuthority {
    fn new(certificate: CertificateDer<'static>) -> Result<Self, BoxError> {
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone())?;
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.into());
        Ok(Self { certificate, usual: usual.build()? })
    }
}

impl ServerCertVerifier for OwnAuthority {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.usual.verify_server_cert(shown, intermediates, name, ocsp, now) {
            // This is the objection to an authority. An expired certificate has another, which is found first.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if *shown == self.certificate =>
            {
                verify_server_name(&ParsedCertificate::try_from(shown)?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use fleet_process::{Environment, Process};

    use super::*;

    /// A new authority for `name`, which is valid for a day.
    fn authority(name: &str) -> CertificateDer<'static> {
        let command = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test \
             -addext subjectAltName=DNS:{name} -keyout /dev/null -outform DER"
        );
        let openssl = Process::new("openssl", &Environment::of_this_process());
        openssl.args(command.split(' ')).output(Duration::from_secs(60)).unwrap().stdout.into()
    }

    #[test]
    fn the_authority_itself_is_accepted_only_for_its_name_and_in_its_time() {
        let (own, other) = (authority("cluster"), authority("cluster"));
        let verifier = OwnAuthority::new(own.clone()).unwrap();
        let accepts = |shown, name: &str, hours_later: u64| {
            let now = Duration::from_secs(UnixTime::now().as_secs() + hours_later * 3600);
            let (name, now) = (name.try_into().unwrap(), UnixTime::since_unix_epoch(now));
            verifier.verify_server_cert(shown, &[], &name, &[], now).is_ok()
        };
        assert!(accepts(&own, "cluster", 1));
        assert!(!accepts(&other, "cluster", 1));
        assert!(!accepts(&own, "elsewhere", 1));
        assert!(!accepts(&own, "cluster", 25));
    }
}
