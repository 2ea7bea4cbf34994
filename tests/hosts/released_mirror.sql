-- The mirror as the reference host of release 0.1.0 left it, in the middle of a compaction.
BEGIN TRANSACTION;
CREATE TABLE bindings (key TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "bindings" VALUES('2f898ca60ab44dfda32090d67d352882','{"thread":"01a2d703-a0da-7b12-ab49-18eb2d80d3b0","generation":"2dbc238d26b74384bb49a00b10f5ea3a","tools":"595f4143bf99639482e44d74d0cd4190e418a69b86c6c7d37c37157852343abc","connection":"7ca19cbc9f0f18a549dd8f604a2664ccf1848aaa09501e2da07f4491ec3131e6","supervisor":"","restricted":false,"epoch":null}');
CREATE TABLE conversations (key TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "conversations" VALUES('2f898ca60ab44dfda32090d67d352882','{"key":"2f898ca60ab44dfda32090d67d352882","generation":"2dbc238d26b74384bb49a00b10f5ea3a","predecessor":null,"leaf":11,"speed":"fast","incognito":false,"restricted":false}');
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL, parent INTEGER,
    kind TEXT NOT NULL, text TEXT NOT NULL, tool TEXT NOT NULL, call_id TEXT NOT NULL
);
INSERT INTO "entries" VALUES(1,'2f898ca60ab44dfda32090d67d352882',NULL,'branch summary','SUMMARY-1','','');
INSERT INTO "entries" VALUES(2,'2f898ca60ab44dfda32090d67d352882',1,'user','ASK-1','','');
INSERT INTO "entries" VALUES(3,'2f898ca60ab44dfda32090d67d352882',2,'thinking','Thinking it over.','','');
INSERT INTO "entries" VALUES(4,'2f898ca60ab44dfda32090d67d352882',3,'tool call','{"command":"/bin/bash -c \"printf ''\\\\124\\\\117\\\\117\\\\114\\\\055\\\\061\\\\n''; echo run >> tool-runs.txt\""}','shell','exec-c241e164-377f-4c42-bc16-769f0fc01f74');
INSERT INTO "entries" VALUES(5,'2f898ca60ab44dfda32090d67d352882',4,'tool result','TOOL-1
','shell','exec-c241e164-377f-4c42-bc16-769f0fc01f74');
INSERT INTO "entries" VALUES(6,'2f898ca60ab44dfda32090d67d352882',5,'assistant','ANSWER-1','','');
INSERT INTO "entries" VALUES(7,'2f898ca60ab44dfda32090d67d352882',6,'user','ASK-2','','');
INSERT INTO "entries" VALUES(8,'2f898ca60ab44dfda32090d67d352882',7,'assistant','ANSWER-2','','');
INSERT INTO "entries" VALUES(9,'2f898ca60ab44dfda32090d67d352882',6,'user','ASK-3','','');
INSERT INTO "entries" VALUES(10,'2f898ca60ab44dfda32090d67d352882',9,'assistant','ANSWER-3 汉字','','');
INSERT INTO "entries" VALUES(11,'2f898ca60ab44dfda32090d67d352882',10,'native compaction','started','','');
CREATE INDEX entries_by_conversation ON entries (key, parent);
COMMIT;
PRAGMA user_version = 1;
