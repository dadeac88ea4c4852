//! A TCP relay that stands for the network between a guard and its analyzers.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub enum Weather {
    Fair,
    /// A few kilobytes at a time, with pauses.
    Slow,
    /// Requests arrive, and replies are held back.
    Deaf,
    Cut,
}

pub struct Link {
    /// One for each analyzer, as `join` takes them.
    pub addresses: String,
    weather: watch::Sender<Weather>,
}

impl Link {
    pub async fn to(analyzers: &[&str]) -> Self {
        let (weather, mut addresses) = (watch::Sender::new(Weather::Fair), Vec::new());
        for analyzer in analyzers {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            addresses.push(listener.local_addr().unwrap().to_string());
            let (analyzer, weather) = (analyzer.to_string(), weather.subscribe());
            tokio::spawn(async move {
                while let Ok((guard, _)) = listener.accept().await {
                    tokio::spawn(relay(guard, analyzer.clone(), weather.clone()));
                }
            });
        }
        Self { addresses: addresses.join(","), weather }
    }

    pub fn set(&self, weather: Weather) {
        self.weather.send_replace(weather);
    }
}

async fn relay(mut guard: TcpStream, analyzer: String, mut weather: watch::Receiver<Weather>) {
    let Ok(mut analyzer) = TcpStream::connect(analyzer).await else { return };
    let ((requests, to_guard), (replies, to_analyzer)) = (guard.split(), analyzer.split());
    tokio::select! {
        _ = copy(requests, to_analyzer, weather.clone(), false) => {}
        _ = copy(replies, to_guard, weather.clone(), true) => {}
        _ = weather.wait_for(|weather| *weather == Weather::Cut) => {}
    }
}

async fn copy(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut weather: watch::Receiver<Weather>,
    is_reply: bool,
) -> Option<()> {
    let mut buffer = [0; 8_192];
    loop {
        let count = from.read(&mut buffer).await.ok().filter(|count| *count > 0)?;
        let passes = |weather: &Weather| *weather != Weather::Cut && !(is_reply && *weather == Weather::Deaf);
        if *weather.wait_for(passes).await.ok()? == Weather::Slow {
            tokio::time::sleep(Duration::from_millis(150)).await;
        }
        to.write_all(&buffer[..count]).await.ok()?;
    }
}
