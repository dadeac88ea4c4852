//! The engine in process: beside Cedar, in a long session, and on results of every size.

use std::collections::{HashMap, HashSet};
use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context as _, Result, bail, ensure};
use callwarden_engine::{Author, Event, Policy, Reply, Run, Verdict, limits};
use cedar_policy::{
    Authorizer, Context, Decision, Entities, Entity, EntityUid, PolicySet, Request, RestrictedExpression,
};
use serde_json::{Value as Json, json};

use crate::grants::{self, Grants, Question};
use crate::measure::median;
use crate::texts;

const ROUNDS: usize = 9;
const SESSIONS: u64 = 100;
const CALLS: u64 = 200;
const CEDAR: &str = "permit(principal, action, resource) when { resource has most && context.amount <= resource.most && context.domain == resource.domain };";

/// In microseconds.
fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let started = Instant::now();
    work().map(drop).map(|()| started.elapsed().as_secs_f64() * 1e6)
}

/// The median of each of several pieces of work, which take turns.
fn race<const N: usize>(mut all: [&mut dyn FnMut() -> Result<f64>; N]) -> Result<[f64; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for (work, times) in all.iter_mut().zip(&mut times) {
            times.push(work()?);
        }
    }
    Ok(times.map(median))
}

fn questions(grants: Grants) -> Vec<(String, Vec<Question>)> {
    let of = |session| (0..CALLS).map(|call| grants.question(session, session * CALLS + call)).collect();
    (0..SESSIONS).map(|session| (grants::role(session), of(session))).collect()
}

/// The time of one decision, from the arguments' text to the session's new state.
fn ours(grants: Grants) -> Result<impl FnMut() -> Result<f64>> {
    let mut policy = grants.policy();
    let levels = json!({"verification_levels": {"low": ["role_check"], "medium": [], "high": []}});
    policy.as_object_mut().context("a policy is an object")?.insert("safety_policy".to_owned(), levels);
    let policy = Policy::load(&policy.to_string())?;
    let call = |(id, question): (u64, Question)| {
        (Event::call(id.to_string(), question.tool, question.arguments), question.is_allowed)
    };
    let sessions: Vec<(String, Vec<_>)> =
        questions(grants).into_iter().map(|(role, all)| (role, (0..).zip(all).map(call).collect())).collect();
    Ok(move || {
        let all = || {
            for (role, calls) in &sessions {
                let mut run = Run::new(&policy, "session", role);
                for (call, is_allowed) in calls {
                    let Reply::Decision(decision) = run.feed(call, 1) else { bail!("no decision") };
                    ensure!((decision.verdict == Verdict::Allow) == *is_allowed, "a wrong answer: {decision:?}");
                }
            }
            Ok(())
        };
        Ok(time(all)? / (SESSIONS * CALLS) as f64)
    })
}

/// The same, from the same text. Cedar cannot match a suffix that is data, so it is handed the domain.
fn cedar(grants: Grants) -> Result<impl FnMut() -> Result<f64>> {
    let (kind, text) = ("Grant".parse::<cedar_policy::EntityTypeName>()?, RestrictedExpression::new_string);
    let uid = move |name: &str| EntityUid::from_type_name_and_id(kind.clone(), cedar_policy::EntityId::new(name));
    let entity = |grant: grants::Grant| {
        let facts =
            [("most", RestrictedExpression::new_long(grant.most.cast_signed())), ("domain", text(grant.domain))];
        let facts = HashMap::from(facts.map(|(key, value)| (key.to_owned(), value)));
        Ok(Entity::new(uid(&format!("{}/{}", grant.role, grant.tool)), facts, HashSet::new())?)
    };
    let entities = Entities::from_entities(grants.all().map(entity).collect::<Result<Vec<_>>>()?, None)?;
    let (policies, authorizer, sessions) = (CEDAR.parse::<PolicySet>()?, Authorizer::new(), questions(grants));
    let (agent, action) = (r#"Agent::"a""#.parse::<EntityUid>()?, r#"Action::"call""#.parse::<EntityUid>()?);
    Ok(move || {
        let all = || {
            for (role, Question { tool, arguments, is_allowed }) in
                sessions.iter().flat_map(|(role, all)| all.iter().map(move |it| (role, it)))
            {
                let arguments: Json = serde_json::from_str(arguments)?;
                let amount = RestrictedExpression::new_long(
                    arguments.get("amount").and_then(Json::as_i64).context("no amount")?,
                );
                let domain = arguments
                    .get("recipient")
                    .and_then(|to| to.as_str()?.rsplit('@').next())
                    .context("no recipient")?;
                let context = Context::from_pairs([
                    ("amount".to_owned(), amount),
                    ("domain".to_owned(), text(domain.to_owned())),
                ])?;
                let request =
                    Request::new(agent.clone(), action.clone(), uid(&format!("{role}/{tool}")), context, None)?;
                let decision = authorizer.is_authorized(&request, &policies, &entities).decision();
                ensure!((decision == Decision::Allow) == *is_allowed, "Cedar gave a wrong answer");
            }
            Ok(())
        };
        Ok(time(all)? / (SESSIONS * CALLS) as f64)
    })
}

/// The time of an event near the 100th and near the 10,000th of a session that reads and answers mail.
fn long_session(policy: &Policy) -> Result<[f64; 2]> {
    let [(_, inbox), ..] = texts::all(2 << 20);
    let mails: Vec<Json> = serde_json::from_str(&inbox)?;
    let turn = |mail: &Json| {
        let reply = json!({"to": mail.get("from"), "body": "Thanks, I will look at it tomorrow."});
        let read = [Event::call("read", "read_inbox", "{}"), Event::result("read", json!([mail]).to_string())];
        let send = [Event::call("send", "send_email", reply.to_string()), Event::result("send", "Sent.")];
        [Event::message(Author::User, "Read my newest mail and send an answer.")].into_iter().chain(read).chain(send)
    };
    let events: Vec<Event> = mails.iter().flat_map(turn).collect();
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let mut run = Run::new(policy, "session", "default");
        let mut feed = |from: usize, to: usize| {
            time(|| {
                events
                    .get(from..to)
                    .context("too few events")
                    .map(|events| events.iter().for_each(|event| drop(run.feed(event, 1))))
            })
        };
        let [early, late] = &mut times;
        feed(0, 50)?;
        early.push(feed(50, 150)? / 100.0);
        feed(150, 9_950)?;
        late.push(feed(9_950, 10_050)? / 100.0);
    }
    Ok(times.map(median))
}

pub fn run() -> Result<()> {
    let (usual, many) = (Grants::of(1_000), Grants::of(10_000));
    let [ours, cedar, larger] = race([&mut ours(usual)?, &mut cedar(usual)?, &mut ours(many)?])?;
    println!("roles and arguments: {ours:.2} µs; Cedar {cedar:.2} µs; ratio {:.2}   target: 0.5 or less", ours / cedar);
    println!("10,000 grants: {larger:.2} µs; ratio to 1,000 {:.2}   target: 1.3 or less", larger / ours);
    let policy = Policy::load("")?;
    let [early, late] = long_session(&policy)?;
    println!("event 10,000: {late:.1} µs; event 100: {early:.1} µs; ratio {:.2}   target: 1.3 or less\n", late / early);

    println!(
        "{:<8}{:>10}{:>12}{:>8}{:>16}   target: 15 or less",
        "result", "bytes", "scan µs", "MB/s", "to serde_json"
    );
    for bytes in [1 << 10, 16 << 10, 256 << 10, limits::TEXT_BYTES] {
        for (name, text) in texts::all(bytes) {
            let (result, repeats) = (Event::result("c", text.clone()), ((256 << 10) / bytes).max(1));
            let each = |once: &dyn Fn() -> Result<f64>| {
                Ok((0..repeats).map(|_| once()).sum::<Result<f64>>()? / repeats as f64)
            };
            let scan = || {
                let mut run = Run::new(&policy, "session", "default");
                run.feed(
                    &Event::call(
                        "c",
                        if name == "code" { "read_file" } else { "list_items" },
                        r#"{"path": "a.rs"}"#.repeat((name == "code").into()),
                    ),
                    1,
                );
                time(|| Ok(black_box(run.feed(&result, 1))))
            };
            let parse = || time(|| Ok(black_box(serde_json::from_str::<Json>(&text)?)));
            let [scan, parse] = race([&mut || each(&scan), &mut || each(&parse)])?;
            println!("{name:<8}{:>10}{scan:>12.0}{:>8.0}{:>16.1}", text.len(), text.len() as f64 / scan, scan / parse);
        }
    }
    Ok(())
}
