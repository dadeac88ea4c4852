//! `policy check` and `policy test`.

use serde_json::json;

use crate::harness::{Installation, lines};

#[test]
fn check_points_at_the_fault_and_suggests_a_fix() {
    let home = Installation::new();
    for (policy, line, advice) in [
        ("safety_policy:\n  max_tool_chain: 5\n", 2, "did you mean `max_tool_chains`"),
        ("safety_policy:\n  sensitive_actions:\n    - external_com\n", 3, "did you mean `external_comm`"),
        ("\nsafety_policy: {verification_levels: {low: [roll_check]}}", 2, "did you mean `role_check`"),
        ("norms:\n- name: n\n  information: [helth]\n  principle: routine\n", 3, "did you mean `health`"),
        ("norms:\n- name: n\n  receiver: ['group:clinicl']\n  principle: routine\n", 3, "did you mean `clinical`"),
        ("rules:\n- name: r\n  roles: [defualt]\n", 3, "did you mean `default`"),
        ("rules:\n- name: r\n  require:\n    a: {pattern: '('}\n", 4, "bad `pattern`"),
        ("rules:\n- {name: r, verdict: allow}\n", 2, "can only restrict"),
        ("mode: enforce\nmode: observe\n", 2, "mode"),
    ] {
        let output = home.write("p.yaml", policy).run(&["policy", "check", "p.yaml", "--format", "json"]);
        let answer = &lines(&output.stdout)[0];
        assert!(!output.status.success() && answer["line"] == line, "{policy}: {answer}");
        assert!(answer["error"].as_str().unwrap().contains(advice), "{policy}: {answer}");
    }
}

#[test]
fn a_policy_loads_as_people_save_it_and_so_does_the_printed_default() {
    let home = Installation::new();
    home.write("p.yaml", "\u{feff}# Mine\r\n\r\nmode: Observe\r\nroles:\r\n  Reader: {classes: [READ]}\r\n");
    let answer = &home.json(&["policy", "check", "p.yaml"])[0];
    assert_eq!((&answer["observe_only"], &answer["counts"]["roles"]), (&json!(true), &json!(2)));
    home.write("default.yaml", home.text(&["policy", "default"]));
    assert_eq!(home.json(&["policy", "check", "default.yaml"])[0]["counts"]["norms"], 5);
}

#[test]
fn test_reports_each_case_and_fails_if_one_does() {
    let home = Installation::new();
    home.write("p.yaml", "rules: [{name: no_clock, tools: [get_time]}]");
    let case = |name| format!("- name: {name}\n  steps:\n  - {{call: get_time, expect: {name}}}\n");
    home.write("cases.yaml", format!("policy: p.yaml\ncases:\n{}{}", case("deny"), case("allow")));
    let output = home.run(&["policy", "test", "cases.yaml"]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(!output.status.success() && text.contains("1 passed, 1 failed"), "{text}");
    assert!(text.contains("line 8") && text.contains("expected allow; got deny by no_clock"), "{text}");

    home.write("empty.yaml", "cases: [{name: idle, steps: [{call: get_time}]}]");
    assert!(home.failure(&["policy", "test", "empty.yaml"]).contains("expects nothing"));
}
