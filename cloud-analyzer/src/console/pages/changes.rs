//! Who changed what.

use askama::Template;
use callwarden_proto::v1::fleet_server::Fleet as _;
use callwarden_proto::v1::{Act, ListChangesRequest};

use crate::console::paging::{Pager, Wanted};
use crate::console::visit::{Fields, Reply, Visit};
use crate::console::wording::{Name, Time};
use crate::service::Operators;

#[derive(Template)]
#[template(path = "changes.html", config = "src/console/askama.toml")]
struct Changes {
    changes: Vec<Act>,
    pager: Pager,
}

pub async fn page(visit: Visit, Fields(Wanted { page }): Fields<Wanted>) -> Reply {
    let mut pager = Pager::new("/changes?", page, 50);
    let limit = (pager.skip() + pager.limit()).try_into().unwrap_or(u32::MAX);
    let latest = visit.run(Operators::list_changes, ListChangesRequest { limit }).await?.changes;
    visit.page("Changes", Changes { changes: pager.cut(latest.into_iter().rev()), pager }).await
}
