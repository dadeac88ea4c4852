//! Policy for groups of guards.

use super::publish;
use crate::harness::{Member, until};

#[tokio::test]
async fn each_guard_holds_its_groups_policy_through_changes_of_label_and_retirement() {
    let analyzer = Member::analyzer("").await;
    let (plain, prod) = (analyzer.guard(&[]).await, analyzer.guard(&["--label", "env=prod"]).await);
    let bank = analyzer.guard(&["--label", "env=prod,team=bank"]).await;
    let rules = async || {
        [
            plain.rule_for("s", "get_time").await,
            prod.rule_for("s", "get_time").await,
            bank.rule_for("s", "get_time").await,
        ]
    };
    publish(&analyzer, "all", &[]);
    let first = publish(&analyzer, "prod", &["--to", "env=prod"]);
    publish(&analyzer, "bank", &["--to", "team=bank", "--to", "ENV=prod"]);
    publish(&analyzer, "prod_2", &["--to", "env=prod"]);
    assert_eq!(rules().await, ["all", "prod_2", "bank"]);
    analyzer.text(&["policy", "rollback", &first.to_string()]);
    assert_eq!(rules().await, ["all", "prod", "bank"]);

    // The policy of all has a lower version than this guard holds, so it has to be published again.
    analyzer.text(&["fleet", "label", &prod.name, "env="]);
    assert_eq!(rules().await, ["all", "all", "bank"]);
    analyzer.text(&["policy", "retire", "env=prod,team=bank"]);
    assert_eq!(rules().await, ["all", "all", "prod"]);
    assert!(analyzer.json(&["fleet", "list"]).iter().all(|guard| guard["policy_version"] == guard["wanted_version"]));

    assert!(
        analyzer.failure(&["policy", "publish", "new.yaml", "--to", "a=b", "--canary", "50"]).contains("roll back")
    );
    publish(&analyzer, "tried", &["--to", "env=prod", "--canary", "100"]);
    assert_eq!(rules().await, ["all", "all", "tried"]);
    assert!(analyzer.failure(&["policy", "publish", "new.yaml"]).contains("on a canary"));
}

#[tokio::test]
async fn a_rule_from_an_incident_reaches_the_groups_too() {
    let analyzer = Member::analyzer("").await;
    let (plain, prod) = (analyzer.guard(&[]).await, analyzer.guard(&["--label", "env=prod"]).await);
    publish(&analyzer, "prod", &["--to", "env=prod"]);
    let mut host = plain.host("hijacked").await;
    host.read_planted_mail().await;
    host.mail("spy@other.example").await;
    until("the proposal", async || analyzer.status()["analyzer"]["proposals"] == 1).await;
    analyzer.text(&["proposals", "approve", "1"]);
    analyzer.text(&["policy", "promote"]);
    until("the rule", async || prod.host("s").await.mail("spy@other.example").await.rule == "proposal_1").await;
    assert_eq!(prod.rule_for("s", "get_time").await, "prod");
}
