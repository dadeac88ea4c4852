//! Each judge's accuracy, latency and cost.

use askama::Template;
use callwarden_proto::v1::analyzer_server::Analyzer as _;
use callwarden_proto::v1::{Judge, Judges, ListJudgesRequest};

use crate::console::visit::{Reply, Visit};
use crate::console::wording::{Count, percent, share};
use crate::service::Operators;

#[derive(Template)]
#[template(path = "judges.html", config = "src/console/askama.toml")]
struct Committee {
    judges: Vec<Seat>,
    cases: usize,
    tokens_today: u64,
    daily_tokens: u64,
}

struct Seat {
    judge: Judge,
    /// `None` for a built-in judge.
    model: Option<String>,
    accuracy: (String, f64),
}

impl Committee {
    fn seated(&self) -> usize {
        self.judges.iter().filter(|seat| seat.judge.is_seated).count()
    }

    fn has_models(&self) -> bool {
        self.judges.iter().any(|seat| seat.model.is_some())
    }

    fn spent(&self) -> f64 {
        percent(self.tokens_today, self.daily_tokens)
    }
}

pub async fn page(visit: Visit) -> Reply {
    let Judges { judges, tokens_today, daily_tokens } = visit.run(Operators::list_judges, ListJudgesRequest {}).await?;
    let analyzer = visit.analyzer();
    let seat = |judge: Judge| {
        let (right, votes) = (judge.right.into(), judge.votes.into());
        let model = analyzer.settings.judges.iter().find(|spec| spec.name == judge.name).map(|spec| spec.model.clone());
        Seat { judge, model, accuracy: (share(right, votes), percent(right, votes)) }
    };
    let (judges, cases) = (judges.into_iter().map(seat).collect(), analyzer.committee.knowledge.load().cases.len());
    visit.page("Judges", Committee { judges, cases, tokens_today, daily_tokens }).await
}
