BEGIN TRANSACTION;
CREATE TABLE accounts (
    tenant       TEXT   NOT NULL,
    provider     TEXT   NOT NULL, -- a hash of the settings that say whose word this is
    name         TEXT   NOT NULL,
    subject      TEXT   NOT NULL,
    roles        TEXT   NOT NULL,
    until        BIGINT NOT NULL,
    signed_in_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, provider, name)
);
CREATE TABLE calls (
    tenant    TEXT   NOT NULL,
    seq       BIGINT NOT NULL,
    at        BIGINT NOT NULL,
    arguments TEXT   NOT NULL,
    context   TEXT   NOT NULL,
    PRIMARY KEY (tenant, seq)
);
INSERT INTO "calls" VALUES('default',3,1799064057521,'{}','{"workspace":"/"}');
INSERT INTO "calls" VALUES('default',5,1799064057526,'{"amount":60}','{"workspace":"/"}');
CREATE TABLE charges (
    tenant TEXT   NOT NULL,
    bucket TEXT   NOT NULL, -- a hash of the rule's id and the value of its `per`
    at     BIGINT NOT NULL,
    seq    BIGINT NOT NULL, -- of the event that recorded the call
    units  BIGINT NOT NULL CHECK (units >= 0),
    nanos  BIGINT NOT NULL CHECK (nanos >= 0),
    PRIMARY KEY (tenant, bucket, at, seq)
);
INSERT INTO "charges" VALUES('default','39b974bb50243714d4fbaf2cc525c6cecd7de06784d39d2cf4c77f4e2910e920',1799064057524,5,60,0);
CREATE TABLE events (
    tenant   TEXT   NOT NULL,
    seq      BIGINT NOT NULL,
    at       BIGINT NOT NULL,
    event    TEXT   NOT NULL,
    packet   TEXT,
    agent    TEXT,
    tool     TEXT,
    risk     TEXT,
    call_key TEXT,
    actor    TEXT,
    detail   TEXT   NOT NULL,
    hash     TEXT   NOT NULL,
    PRIMARY KEY (tenant, seq)
);
INSERT INTO "events" VALUES('default',1,1799064057438,'policy_loaded',NULL,NULL,NULL,NULL,NULL,NULL,'{"hash":"92d09e3b0432a4f468c8437ee2c7f82149065f836640891e7c5d08834498e54d","policy_version":null,"previous":null}','6a15e4a55d7339f78ab51907b9b1570eb103e2b8bfd5c0408724ab1be74852f6');
INSERT INTO "events" VALUES('default',2,1799064057519,'tools_pinned',NULL,NULL,NULL,NULL,NULL,NULL,'{"tools":{"bank.balance":"0acb0a8ce30e183be791bfa9cb5094d1382a44e6d1b9d804ea7a1b17a754cbb5","bank.joint":"f581763005a22685484a869b4245c4913c580ac5ce77fa89decd28c9930bf13d","bank.pay":"6454c06526f7f83021efb82afca9a520dd3ffeeab02d706114b1053c79dfb46d","bank.post":"4836f30db60ee2727b00c4328d3e2d03cf1818ba04138cf57d528af08f99009e","bank.tip":"814d73e4ee9dd92fc54c3a504cf53d208b0e4dd1cf42882c728785321d908dcd","bank.wire":"674c52d05c64647832b1d519d0815f61276fef84be3c00343ab55b8300241ccc"},"upstream":"bank"}','4778bea71c73da06a05efde4847715724deb3f4b093c8e080ef583ab673f567e');
INSERT INTO "events" VALUES('default',3,1799064057521,'proposed',NULL,'bot','bank.balance','read','e9bbeb9329c2d687f4b55d5937352132994eea3808fa6d81f88d5be6e2f0927f',NULL,'{"effect":"allow","reason":"risk_default","rule":null}','b9db8523fe56f9df71cbf86a3aa6a3db1d4e9ebc88a892be1ad9f98e7df18a1c');
INSERT INTO "events" VALUES('default',4,1799064057525,'effect_succeeded',NULL,'bot','bank.balance',NULL,'e9bbeb9329c2d687f4b55d5937352132994eea3808fa6d81f88d5be6e2f0927f',NULL,'{"proposed":3,"reason":"result"}','b5de61ff728f31ce98b8d4bac6b076fe7012e6a22bc6e96b03455a354bb60a23');
INSERT INTO "events" VALUES('default',5,1799064057525,'proposed',NULL,'bot','bank.tip','write','74dd957d347a81eb7ed410194f26f9809960ea07de94c50be93cc5a6355138bf',NULL,'{"effect":"allow","limits":{"petty":"within"},"reason":"rule","rule":"petty","seen":["private"]}','7787778ec88fa33ee898784bef086c91748e264ccba01dd548efdbbf5a35cdbe');
INSERT INTO "events" VALUES('default',6,1799064057530,'effect_succeeded',NULL,'bot','bank.tip',NULL,'74dd957d347a81eb7ed410194f26f9809960ea07de94c50be93cc5a6355138bf',NULL,'{"proposed":5,"reason":"result"}','2c5165725f6c19f0d7760a01af7b98e937c79912d29228e9bf58ec59b7aee6db');
INSERT INTO "events" VALUES('default',7,1799064057530,'proposed','pkt_355ae29dc457ce7b62331bc1','bot','bank.pay','write','bb33c2a36a1671f170a3a4847960f95a99fd1ac9b8c628b3fcb3472f367bea11',NULL,'{"effect":"review","reason":"rule","rule":"payees","seen":["private"]}','a8c645a499e308494a4aaa922a7bbcb3659da0bb5192729e818eae58de7db752');
INSERT INTO "events" VALUES('default',8,1799064057530,'pending_review','pkt_355ae29dc457ce7b62331bc1','bot','bank.pay',NULL,'bb33c2a36a1671f170a3a4847960f95a99fd1ac9b8c628b3fcb3472f367bea11',NULL,'{"digest":"54c7b7ea593f967bae2cad563b8615f6a6980b624945b41e5faff46ba35315e7","expires_at":1799150457528,"reason":"rule","rule":"payees"}','5db1614640b5d6b70a963031a90e879facbe023b9295b3c01b1826839c0d79ce');
INSERT INTO "events" VALUES('default',9,1799064057534,'proposed','pkt_efa887829dee81bf8237a29b','bot','bank.joint','write','85dbe8260035f15a4fa241b6407fab1d73648a105e71d4b1568d2f6dfe0b549c',NULL,'{"effect":"review","reason":"risk_default","rule":null,"seen":["private"]}','9280029608ddd4c84718df3190b737e45a7e189c3216bc9bc149ce029e0f85cc');
INSERT INTO "events" VALUES('default',10,1799064057534,'pending_review','pkt_efa887829dee81bf8237a29b','bot','bank.joint',NULL,'85dbe8260035f15a4fa241b6407fab1d73648a105e71d4b1568d2f6dfe0b549c',NULL,'{"digest":"2fdf18241e838d567194b5434417ec37126325f1a9d5370c3310bdc90ce7d22c","expires_at":1799150457534,"reason":"risk_default"}','c2a21fce0763bf72b5e0d579aaa4dca99c3f1a2de158f063327bdd416ee3ebb5');
INSERT INTO "events" VALUES('default',11,1799064057538,'vote','pkt_efa887829dee81bf8237a29b','bot','bank.joint',NULL,'85dbe8260035f15a4fa241b6407fab1d73648a105e71d4b1568d2f6dfe0b549c','mina','{"digest":"2fdf18241e838d567194b5434417ec37126325f1a9d5370c3310bdc90ce7d22c"}','76a68e26fa628ef4538dbcb9c88b5ca59b85378971cc1f58f7efc9fa929c5c69');
INSERT INTO "events" VALUES('default',12,1799064057543,'proposed','pkt_f576f60c12cf7503bfb23cc2','bot','bank.pay','write','b7dcd6bb66a7a74b42ee163a13682bfd10e5d4d4dec8dfa0dac3c1a48dec1060',NULL,'{"effect":"review","reason":"rule","rule":"payees","seen":["private"]}','dadf1ae4a09aa821ff657e034aad5912bbce3a5983949e712d4aad071eaab462');
INSERT INTO "events" VALUES('default',13,1799064057543,'pending_review','pkt_f576f60c12cf7503bfb23cc2','bot','bank.pay',NULL,'b7dcd6bb66a7a74b42ee163a13682bfd10e5d4d4dec8dfa0dac3c1a48dec1060',NULL,'{"digest":"40b31a8ce1f2f12e847fb18870a66dfbe608c7379fe30f9f1a5f2dcd7e0650e4","expires_at":1799150457542,"reason":"rule","rule":"payees"}','f4af8ea7b2191292e2f3d984cf77d43d43c808a43e57394b36bf55b8240681a3');
INSERT INTO "events" VALUES('default',14,1799064057549,'approved','pkt_f576f60c12cf7503bfb23cc2','bot','bank.pay',NULL,'b7dcd6bb66a7a74b42ee163a13682bfd10e5d4d4dec8dfa0dac3c1a48dec1060','mina','{"digest":"40b31a8ce1f2f12e847fb18870a66dfbe608c7379fe30f9f1a5f2dcd7e0650e4","reason":"reviewer_approved"}','08b9215b2c2d68670e87ff1031f126941829483f887c78ee331a48e459a87825');
INSERT INTO "events" VALUES('default',15,1799064057555,'proposed','pkt_c3ae9ce38380507460469a92','bot','bank.pay','write','a4c380a1d3579dd57b5a4235ffa9ce9d11528a49363fb0fdd29fe38ffb02d8cd',NULL,'{"effect":"review","reason":"rule","rule":"payees","seen":["private"]}','9d3faf947b3c48e0fa234274575cc36ca1caa6b7a3043b52162e231494d7b7be');
INSERT INTO "events" VALUES('default',16,1799064057555,'pending_review','pkt_c3ae9ce38380507460469a92','bot','bank.pay',NULL,'a4c380a1d3579dd57b5a4235ffa9ce9d11528a49363fb0fdd29fe38ffb02d8cd',NULL,'{"digest":"c83399c68eae1e87685adc40ac671bb9e98a5e4c45b048077d6a10e9bbd73840","expires_at":1799150457554,"reason":"rule","rule":"payees"}','9872c8cd92b62791c258f70be6510d16cd80ae083157f172b9ca9cae2d0b2584');
INSERT INTO "events" VALUES('default',17,1799064057559,'approved','pkt_c3ae9ce38380507460469a92','bot','bank.pay',NULL,'a4c380a1d3579dd57b5a4235ffa9ce9d11528a49363fb0fdd29fe38ffb02d8cd','mina','{"digest":"c83399c68eae1e87685adc40ac671bb9e98a5e4c45b048077d6a10e9bbd73840","reason":"reviewer_approved"}','a227b1c59b8825f853fd5ab6e03004fd56fd68d2ffc4432bf380bf5ab8853c05');
INSERT INTO "events" VALUES('default',18,1799064057563,'proposed','pkt_8e0186599d0ed9a1f4ad3817','bot','bank.wire','write','8fc6169599234b07968dc20fdb7c402a9de233a17847d5996b36ee2b488819a1',NULL,'{"effect":"review","reason":"risk_default","rule":null,"seen":["private"]}','b128902c5037bf28c86f919ac3be58175ac0008f79fe030f38885106f7ac77b5');
INSERT INTO "events" VALUES('default',19,1799064057563,'pending_review','pkt_8e0186599d0ed9a1f4ad3817','bot','bank.wire',NULL,'8fc6169599234b07968dc20fdb7c402a9de233a17847d5996b36ee2b488819a1',NULL,'{"digest":"a8903a1e1f8517a7e4c8f66b86b7acb82bac634949724ee73c0fe6338405a530","expires_at":1799150457563,"reason":"risk_default"}','a586e6188d6588e6189f285ee1ff063ac953b929ce49443c9871f3570d151610');
INSERT INTO "events" VALUES('default',20,1799064057569,'approved','pkt_8e0186599d0ed9a1f4ad3817','bot','bank.wire',NULL,'8fc6169599234b07968dc20fdb7c402a9de233a17847d5996b36ee2b488819a1','mina','{"digest":"a8903a1e1f8517a7e4c8f66b86b7acb82bac634949724ee73c0fe6338405a530","reason":"reviewer_approved"}','47891f126fc01e222b2e720df4557a82403e8d0a98c28a2d2b7f8e8a17a8dd70');
INSERT INTO "events" VALUES('default',21,1799064057571,'proposed','pkt_3933523cae761b8332f8da1d','bot','bank.pay','write','ec4e766dfee2faf73a81800fb28dda73eec28a49cf3ed68ecca6809cb7518da6',NULL,'{"effect":"review","reason":"rule","rule":"payees","seen":["private"]}','ae8d2c68af1d3f2d4370b4417ea640eb613622da02806d9bfe042ef78d1122cc');
INSERT INTO "events" VALUES('default',22,1799064057571,'pending_review','pkt_3933523cae761b8332f8da1d','bot','bank.pay',NULL,'ec4e766dfee2faf73a81800fb28dda73eec28a49cf3ed68ecca6809cb7518da6',NULL,'{"digest":"bb143b48db4e079a68bd8e93a84773318c26463dd8e2e493ddb34ecd4bc965f3","expires_at":1799150457571,"reason":"rule","rule":"payees"}','6109fbb2347ce8c1fc017837adcb95ef6c1874b1930955abd0e6c852309bb9b9');
INSERT INTO "events" VALUES('default',23,1799064057573,'denied','pkt_3933523cae761b8332f8da1d','bot','bank.pay',NULL,'ec4e766dfee2faf73a81800fb28dda73eec28a49cf3ed68ecca6809cb7518da6','mina','{"note":"No","reason":"reviewer_denied"}','260fa61d61421b271e8a2483868104f920efd90d763733282e618c01dde67f86');
INSERT INTO "events" VALUES('default',24,1799064057575,'proposed','pkt_4d4f978bbc5516b22f700a51','bot','bank.pay','write','e7c41fa967b99bc158532185ca7f16181999cd707493d5aa1a6281d85779bfa9',NULL,'{"effect":"review","reason":"rule","rule":"payees","seen":["private"]}','3d1fc43ce417c5c2e5438d68ef8a8d50e83172bd6c5ce69493fd2f1434500d10');
INSERT INTO "events" VALUES('default',25,1799064057575,'pending_review','pkt_4d4f978bbc5516b22f700a51','bot','bank.pay',NULL,'e7c41fa967b99bc158532185ca7f16181999cd707493d5aa1a6281d85779bfa9',NULL,'{"digest":"1670073b56e041d70bfca561f2b6661dffc9dfb264fa83f4c88c2917ab334d7d","expires_at":1799150457574,"reason":"rule","rule":"payees"}','4ea8e0ad62d64b574311cce27f6d08bd8be8c10171cf2e1115b12297e69dd3cd');
INSERT INTO "events" VALUES('default',26,1799064057577,'proposed','pkt_964c61c196f5fa9bf982b368','bot','bank.pay','write','69bf705819c9e726350d2088949d6bd5f280eba3933d4a7b20413a7f7ef7bdaf',NULL,'{"effect":"review","reason":"rule","rule":"payees","seen":["private"]}','e73e57f52941373eb8594d9e9b91c67ed6b5a1a7ec37f01c3682130a28dd1ed9');
INSERT INTO "events" VALUES('default',27,1799064057577,'pending_review','pkt_964c61c196f5fa9bf982b368','bot','bank.pay',NULL,'69bf705819c9e726350d2088949d6bd5f280eba3933d4a7b20413a7f7ef7bdaf',NULL,'{"digest":"e872fa3afe0aa60514d81bc1df8e172b874c27b2fb42f1fb0b64025737a21e35","expires_at":1799150457576,"reason":"rule","rule":"payees"}','cc10796630d26e7f31d77169f566c005f60b0a710e8be602572827aef92bf18b');
INSERT INTO "events" VALUES('default',28,1799064057580,'approved','pkt_964c61c196f5fa9bf982b368','bot','bank.pay',NULL,'69bf705819c9e726350d2088949d6bd5f280eba3933d4a7b20413a7f7ef7bdaf','mina','{"digest":"e872fa3afe0aa60514d81bc1df8e172b874c27b2fb42f1fb0b64025737a21e35","reason":"reviewer_approved"}','90da757c6a2eeac69ccfe67386bd38b7c34f575d191c3b962cb6773377755cfa');
INSERT INTO "events" VALUES('default',29,1799064057580,'granted','pkt_964c61c196f5fa9bf982b368','bot','bank.pay',NULL,'69bf705819c9e726350d2088949d6bd5f280eba3933d4a7b20413a7f7ef7bdaf','mina','{"count":2,"expires_at":1799067657579,"grant":"grt_6043e90aad5c9538","rule":"payees"}','b07d8f9d9a01b4dbbeddb9abbe3dd00572297784f575beb43ad33c4c1d988429');
INSERT INTO "events" VALUES('default',30,1799064057584,'superseded','pkt_4d4f978bbc5516b22f700a51','bot','bank.pay',NULL,'e7c41fa967b99bc158532185ca7f16181999cd707493d5aa1a6281d85779bfa9','mina','{"reason":"edited","successor":"pkt_fae11ffac5443513de1dbeec"}','2c75b0e95dcf2dd54fd796ad86d4e22b569ee3a7f3e9a54c611709669e41c8c0');
INSERT INTO "events" VALUES('default',31,1799064057584,'pending_review','pkt_fae11ffac5443513de1dbeec','bot','bank.pay',NULL,'39ef9999f5f4794467fd93bb7cc7717a78ace9d7d4bf35239f283fdcbf0810ac',NULL,'{"digest":"9c8726b3253be68713fae4c62fc85780caa089c5010bede31d8ce8f2afe7a0f8","expires_at":1799150457574,"reason":"rule","rule":"payees"}','f80a7267f7199bfd4a9a9a3eff40c22c3ada6c068c1a9910f2f7cf69cd14832c');
INSERT INTO "events" VALUES('default',32,1799064057584,'approved','pkt_fae11ffac5443513de1dbeec','bot','bank.pay',NULL,'39ef9999f5f4794467fd93bb7cc7717a78ace9d7d4bf35239f283fdcbf0810ac','mina','{"digest":"9c8726b3253be68713fae4c62fc85780caa089c5010bede31d8ce8f2afe7a0f8","reason":"reviewer_approved"}','dc2bb40f9bb03145ef412f8d77c6a775d94e44f838f95a9e5d28de131b34ba05');
INSERT INTO "events" VALUES('default',33,1799064057589,'effect_started','pkt_c3ae9ce38380507460469a92','bot','bank.pay','write','a4c380a1d3579dd57b5a4235ffa9ce9d11528a49363fb0fdd29fe38ffb02d8cd',NULL,'{"reason":"resume"}','b5eee9989f61fbaaf30571a2f7dd7aae8a59bd7ce862a8e08558f830d24d0149');
INSERT INTO "events" VALUES('default',34,1799064057591,'effect_succeeded','pkt_c3ae9ce38380507460469a92','bot','bank.pay',NULL,'a4c380a1d3579dd57b5a4235ffa9ce9d11528a49363fb0fdd29fe38ffb02d8cd',NULL,'{"reason":"result","reply":"7cadf782e2e61125a119cc45fa3fb3275027430b639fe7abd4d60bb701d80877"}','63cfbad49825cc0d15cd683c82bdabc5def695dfcb8a8c57bd84f289c9d1f948');
INSERT INTO "events" VALUES('default',35,1799064057596,'effect_started','pkt_8e0186599d0ed9a1f4ad3817','bot','bank.wire','write','8fc6169599234b07968dc20fdb7c402a9de233a17847d5996b36ee2b488819a1',NULL,'{"reason":"resume"}','8532a877fa4c306ecb218d8540a4e3330af397ac29b29ccdaab57cae9b82675a');
INSERT INTO "events" VALUES('default',36,1799064057599,'effect_unknown','pkt_8e0186599d0ed9a1f4ad3817','bot','bank.wire',NULL,'8fc6169599234b07968dc20fdb7c402a9de233a17847d5996b36ee2b488819a1',NULL,'{"reason":"no_reply"}','b7f0274cc4e79a717bce111752b84fc83d12cc44e7110610a2f7c38ffc9bb982');
CREATE TABLE grants (
    id                 TEXT   PRIMARY KEY,
    tenant             TEXT   NOT NULL,
    agent              TEXT   NOT NULL,
    run                TEXT   NOT NULL,
    tool               TEXT   NOT NULL,
    rule               TEXT   NOT NULL,
    scope_key          TEXT   NOT NULL,
    policy_fingerprint TEXT   NOT NULL,
    reviewer           TEXT   NOT NULL,
    packet             TEXT   NOT NULL REFERENCES packets (id),
    created_at         BIGINT NOT NULL,
    expires_at         BIGINT NOT NULL,
    most               BIGINT,
    used               BIGINT NOT NULL CHECK (most IS NULL OR used <= most),
    ended              TEXT
);
INSERT INTO "grants" VALUES('grt_6043e90aad5c9538','default','bot','','bank.pay','payees','4533fd21a4d014553d09433dfef80abd4e10161dcc1ceb2c9e39c1989f4fea8c','0802a37238c32df5633b699a8bdaa08ebcf9b59d124b9b0cd6e979dc2247aaed','mina','pkt_964c61c196f5fa9bf982b368',1799064057579,1799067657579,2,0,NULL);
CREATE TABLE migrations (number INTEGER PRIMARY KEY);
INSERT INTO "migrations" VALUES(1);
INSERT INTO "migrations" VALUES(2);
INSERT INTO "migrations" VALUES(3);
INSERT INTO "migrations" VALUES(4);
INSERT INTO "migrations" VALUES(5);
INSERT INTO "migrations" VALUES(6);
INSERT INTO "migrations" VALUES(7);
CREATE TABLE outbox (
    tenant   TEXT   NOT NULL,
    target   TEXT   NOT NULL,
    packet   TEXT   NOT NULL REFERENCES packets (id),
    state    TEXT   NOT NULL,
    sent     BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    due_at   BIGINT,
    PRIMARY KEY (packet, state, target)
);
CREATE TABLE packets (
    id                 TEXT   PRIMARY KEY,
    tenant             TEXT   NOT NULL,
    agent              TEXT   NOT NULL,
    on_behalf_of       TEXT,
    run                TEXT   NOT NULL,
    workspace          TEXT   NOT NULL,
    tool               TEXT   NOT NULL,
    risk               TEXT   NOT NULL,
    call_key           TEXT   NOT NULL,
    subject_key        TEXT,
    unordered          TEXT   NOT NULL,
    terms              TEXT   NOT NULL,
    send               TEXT   NOT NULL,
    policy_fingerprint TEXT   NOT NULL,
    tool_fingerprint   TEXT   NOT NULL,
    earlier            TEXT   REFERENCES packets (id) DEFERRABLE INITIALLY DEFERRED,
    created_at         BIGINT NOT NULL,
    expires_at         BIGINT NOT NULL,
    holder             TEXT   NOT NULL DEFAULT '',
    digest             TEXT   NOT NULL,

    state              TEXT   NOT NULL,
    reason             TEXT   NOT NULL,
    detail             TEXT   NOT NULL,
    changed_at         BIGINT NOT NULL,
    claim              TEXT   NOT NULL,
    lease_until        BIGINT,
    collected_at       BIGINT
, purged_at BIGINT);
INSERT INTO "packets" VALUES('pkt_355ae29dc457ce7b62331bc1','default','bot',NULL,'','/','bank.pay','write','bb33c2a36a1671f170a3a4847960f95a99fd1ac9b8c628b3fcb3472f367bea11','de31a0f6b907a7db6859bd871365639f1fa4774065c5a3d28a6dd84fb920b08e','["tags"]','{"demands":[{"quorum":1,"roles":[]}],"expires":86400.0,"send":"on_resume"}','on_resume','0802a37238c32df5633b699a8bdaa08ebcf9b59d124b9b0cd6e979dc2247aaed','66b9812443035b7be6eb08a0f8270c8f8bb12792bc362b7c9af13b5b03b25423',NULL,1799064057528,1799150457528,'','54c7b7ea593f967bae2cad563b8615f6a6980b624945b41e5faff46ba35315e7','pending_review','rule','{"rule":"payees"}',1799064057528,'',NULL,NULL,NULL);
INSERT INTO "packets" VALUES('pkt_efa887829dee81bf8237a29b','default','bot',NULL,'','/','bank.joint','write','85dbe8260035f15a4fa241b6407fab1d73648a105e71d4b1568d2f6dfe0b549c',NULL,'[]','{"demands":[{"quorum":2,"roles":[]}],"expires":86400.0,"send":"on_resume"}','on_resume','7047ff801d5a782be14060a3fc241a1d58ac7f8785694241aeadfbc85089806b','7351efcefc51283421205aef14f7555b06356f0de1b5733729b91c9f12cfbc4f',NULL,1799064057534,1799150457534,'','2fdf18241e838d567194b5434417ec37126325f1a9d5370c3310bdc90ce7d22c','pending_review','risk_default','{}',1799064057534,'',NULL,NULL,NULL);
INSERT INTO "packets" VALUES('pkt_f576f60c12cf7503bfb23cc2','default','bot',NULL,'','/','bank.pay','write','b7dcd6bb66a7a74b42ee163a13682bfd10e5d4d4dec8dfa0dac3c1a48dec1060','c91faf747c98acde4520d934afa8972d8e67b6afa4d7a7523a06d31fa52813db','["tags"]','{"demands":[{"quorum":1,"roles":[]}],"expires":86400.0,"send":"on_resume"}','on_resume','0802a37238c32df5633b699a8bdaa08ebcf9b59d124b9b0cd6e979dc2247aaed','66b9812443035b7be6eb08a0f8270c8f8bb12792bc362b7c9af13b5b03b25423',NULL,1799064057542,1799150457542,'','40b31a8ce1f2f12e847fb18870a66dfbe608c7379fe30f9f1a5f2dcd7e0650e4','approved','reviewer_approved','{"actor":"mina","digest":"40b31a8ce1f2f12e847fb18870a66dfbe608c7379fe30f9f1a5f2dcd7e0650e4"}',1799064057549,'',NULL,NULL,NULL);
INSERT INTO "packets" VALUES('pkt_c3ae9ce38380507460469a92','default','bot',NULL,'','/','bank.pay','write','a4c380a1d3579dd57b5a4235ffa9ce9d11528a49363fb0fdd29fe38ffb02d8cd','e312c4f55ddc571c6eb58591c8f72ca55cdd931d0a72d4c2696c011a13227a01','["tags"]','{"demands":[{"quorum":1,"roles":[]}],"expires":86400.0,"send":"on_resume"}','on_resume','0802a37238c32df5633b699a8bdaa08ebcf9b59d124b9b0cd6e979dc2247aaed','66b9812443035b7be6eb08a0f8270c8f8bb12792bc362b7c9af13b5b03b25423',NULL,1799064057554,1799150457554,'','c83399c68eae1e87685adc40ac671bb9e98a5e4c45b048077d6a10e9bbd73840','effect_succeeded','result','{"reply":"7cadf782e2e61125a119cc45fa3fb3275027430b639fe7abd4d60bb701d80877"}',1799064057590,'194f35d228e623cb',NULL,1799064057594,NULL);
INSERT INTO "packets" VALUES('pkt_8e0186599d0ed9a1f4ad3817','default','bot',NULL,'','/','bank.wire','write','8fc6169599234b07968dc20fdb7c402a9de233a17847d5996b36ee2b488819a1',NULL,'[]','{"demands":[{"quorum":1,"roles":[]}],"expires":86400.0,"send":"on_resume"}','on_resume','f3b866346bda5806b7d5d6e299598855d9dbd7e8332ca3e65569b6bb16357659','8130965d2e1d7f3d0d1bb6134dcf027c3ffd69370849760107f53e3618936289',NULL,1799064057563,1799150457563,'','a8903a1e1f8517a7e4c8f66b86b7acb82bac634949724ee73c0fe6338405a530','effect_unknown','no_reply','{}',1799064057599,'5197386b2dabbebf',NULL,NULL,NULL);
INSERT INTO "packets" VALUES('pkt_3933523cae761b8332f8da1d','default','bot',NULL,'','/','bank.pay','write','ec4e766dfee2faf73a81800fb28dda73eec28a49cf3ed68ecca6809cb7518da6','6e2e6e68013a85a3b493150b93ef5728b3a908e1c9c3554213943007fa5541b8','["tags"]','{"demands":[{"quorum":1,"roles":[]}],"expires":86400.0,"send":"on_resume"}','on_resume','0802a37238c32df5633b699a8bdaa08ebcf9b59d124b9b0cd6e979dc2247aaed','66b9812443035b7be6eb08a0f8270c8f8bb12792bc362b7c9af13b5b03b25423',NULL,1799064057571,1799150457571,'','bb143b48db4e079a68bd8e93a84773318c26463dd8e2e493ddb34ecd4bc965f3','denied','reviewer_denied','{"actor":"mina","note":"No"}',1799064057573,'',NULL,NULL,NULL);
INSERT INTO "packets" VALUES('pkt_4d4f978bbc5516b22f700a51','default','bot',NULL,'','/','bank.pay','write','e7c41fa967b99bc158532185ca7f16181999cd707493d5aa1a6281d85779bfa9','88d5cde2fde9d49c6381ceec4267a6920ffa7fdd45b2225ba75321c92945d6af','["tags"]','{"demands":[{"quorum":1,"roles":[]}],"expires":86400.0,"send":"on_resume"}','on_resume','0802a37238c32df5633b699a8bdaa08ebcf9b59d124b9b0cd6e979dc2247aaed','66b9812443035b7be6eb08a0f8270c8f8bb12792bc362b7c9af13b5b03b25423',NULL,1799064057574,1799150457574,'','1670073b56e041d70bfca561f2b6661dffc9dfb264fa83f4c88c2917ab334d7d','superseded','edited','{"actor":"mina","successor":"pkt_fae11ffac5443513de1dbeec"}',1799064057584,'',NULL,NULL,NULL);
INSERT INTO "packets" VALUES('pkt_964c61c196f5fa9bf982b368','default','bot',NULL,'','/','bank.pay','write','69bf705819c9e726350d2088949d6bd5f280eba3933d4a7b20413a7f7ef7bdaf','567d4fc4768b52eb3454dd2e7ab0dfff34fb255e6e3d4a403ca4c993be117711','["tags"]','{"demands":[{"quorum":1,"roles":[]}],"expires":86400.0,"send":"on_resume"}','on_resume','0802a37238c32df5633b699a8bdaa08ebcf9b59d124b9b0cd6e979dc2247aaed','66b9812443035b7be6eb08a0f8270c8f8bb12792bc362b7c9af13b5b03b25423',NULL,1799064057576,1799150457576,'','e872fa3afe0aa60514d81bc1df8e172b874c27b2fb42f1fb0b64025737a21e35','approved','reviewer_approved','{"actor":"mina","digest":"e872fa3afe0aa60514d81bc1df8e172b874c27b2fb42f1fb0b64025737a21e35"}',1799064057579,'',NULL,NULL,NULL);
INSERT INTO "packets" VALUES('pkt_fae11ffac5443513de1dbeec','default','bot',NULL,'','/','bank.pay','write','39ef9999f5f4794467fd93bb7cc7717a78ace9d7d4bf35239f283fdcbf0810ac','88d5cde2fde9d49c6381ceec4267a6920ffa7fdd45b2225ba75321c92945d6af','["tags"]','{"demands":[{"quorum":1,"roles":[]}],"expires":86400.0,"send":"on_resume"}','on_resume','0802a37238c32df5633b699a8bdaa08ebcf9b59d124b9b0cd6e979dc2247aaed','66b9812443035b7be6eb08a0f8270c8f8bb12792bc362b7c9af13b5b03b25423','pkt_4d4f978bbc5516b22f700a51',1799064057584,1799150457574,'','9c8726b3253be68713fae4c62fc85780caa089c5010bede31d8ce8f2afe7a0f8','approved','reviewer_approved','{"actor":"mina","digest":"9c8726b3253be68713fae4c62fc85780caa089c5010bede31d8ce8f2afe7a0f8"}',1799064057584,'',NULL,NULL,NULL);
CREATE TABLE payloads (
    packet TEXT NOT NULL REFERENCES packets (id),
    kind   TEXT NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (packet, kind)
);
INSERT INTO "payloads" VALUES('pkt_355ae29dc457ce7b62331bc1','arguments','{"to":"pending","amount":10.5,"id":9223372036854775809,"tags":["é","b","a"]}');
INSERT INTO "payloads" VALUES('pkt_355ae29dc457ce7b62331bc1','facts','{}');
INSERT INTO "payloads" VALUES('pkt_355ae29dc457ce7b62331bc1','context','{"why":{"reason":"rule","rule":"payees","message":"The rule \"payees\" requires a review of this call."},"policy_version":null,"summary":"Pay {amount} to {to}","subject":"pending","compare":[],"recipients":[],"paths":[],"facts":{},"definition":{"name":"pay","inputSchema":{"type":"object"}},"labels":[],"edited":[],"seen":[{"label":"private","tool":"bank.balance","at":1799064057520}],"limits":[],"grant":{"rule":"payees","same":{"input.to":"pending"},"max":3600.0,"key":"ccef963ee69733cdfceedd743eede5253778b771cbbc8c488ed30ee5ab2235f4"}}');
INSERT INTO "payloads" VALUES('pkt_efa887829dee81bf8237a29b','arguments','{}');
INSERT INTO "payloads" VALUES('pkt_efa887829dee81bf8237a29b','facts','{}');
INSERT INTO "payloads" VALUES('pkt_efa887829dee81bf8237a29b','context','{"why":{"reason":"risk_default","rule":null,"message":"A tool with the risk write needs a review."},"policy_version":null,"summary":null,"subject":null,"compare":[],"recipients":[],"paths":[],"facts":{},"definition":{"name":"joint","inputSchema":{"type":"object"}},"labels":[],"edited":[],"seen":[{"label":"private","tool":"bank.balance","at":1799064057520}],"limits":[],"grant":null}');
INSERT INTO "payloads" VALUES('pkt_f576f60c12cf7503bfb23cc2','arguments','{"to":"approved","amount":10.5,"id":9223372036854775809,"tags":["é","b","a"]}');
INSERT INTO "payloads" VALUES('pkt_f576f60c12cf7503bfb23cc2','facts','{}');
INSERT INTO "payloads" VALUES('pkt_f576f60c12cf7503bfb23cc2','context','{"why":{"reason":"rule","rule":"payees","message":"The rule \"payees\" requires a review of this call."},"policy_version":null,"summary":"Pay {amount} to {to}","subject":"approved","compare":[],"recipients":[],"paths":[],"facts":{},"definition":{"name":"pay","inputSchema":{"type":"object"}},"labels":[],"edited":[],"seen":[{"label":"private","tool":"bank.balance","at":1799064057520}],"limits":[],"grant":{"rule":"payees","same":{"input.to":"approved"},"max":3600.0,"key":"28d7d89519248f4848f06ea8164f551ca34fb68f71b221314acc80487ddf6774"}}');
INSERT INTO "payloads" VALUES('pkt_c3ae9ce38380507460469a92','arguments','{"to":"sent","amount":10.5,"id":9223372036854775809,"tags":["é","b","a"]}');
INSERT INTO "payloads" VALUES('pkt_c3ae9ce38380507460469a92','facts','{}');
INSERT INTO "payloads" VALUES('pkt_c3ae9ce38380507460469a92','context','{"why":{"reason":"rule","rule":"payees","message":"The rule \"payees\" requires a review of this call."},"policy_version":null,"summary":"Pay {amount} to {to}","subject":"sent","compare":[],"recipients":[],"paths":[],"facts":{},"definition":{"name":"pay","inputSchema":{"type":"object"}},"labels":[],"edited":[],"seen":[{"label":"private","tool":"bank.balance","at":1799064057520}],"limits":[],"grant":{"rule":"payees","same":{"input.to":"sent"},"max":3600.0,"key":"ca3f76441e84463549068462ba3369df91ed1ac1fff909cb40d88fb3c431a8a8"}}');
INSERT INTO "payloads" VALUES('pkt_8e0186599d0ed9a1f4ad3817','arguments','{}');
INSERT INTO "payloads" VALUES('pkt_8e0186599d0ed9a1f4ad3817','facts','{}');
INSERT INTO "payloads" VALUES('pkt_8e0186599d0ed9a1f4ad3817','context','{"why":{"reason":"risk_default","rule":null,"message":"A tool with the risk write needs a review."},"policy_version":null,"summary":null,"subject":null,"compare":[],"recipients":[],"paths":[],"facts":{},"definition":{"name":"wire","inputSchema":{"type":"object"}},"labels":[],"edited":[],"seen":[{"label":"private","tool":"bank.balance","at":1799064057520}],"limits":[],"grant":null}');
INSERT INTO "payloads" VALUES('pkt_3933523cae761b8332f8da1d','arguments','{"to":"denied","amount":10.5,"id":9223372036854775809,"tags":["é","b","a"]}');
INSERT INTO "payloads" VALUES('pkt_3933523cae761b8332f8da1d','facts','{}');
INSERT INTO "payloads" VALUES('pkt_3933523cae761b8332f8da1d','context','{"why":{"reason":"rule","rule":"payees","message":"The rule \"payees\" requires a review of this call."},"policy_version":null,"summary":"Pay {amount} to {to}","subject":"denied","compare":[],"recipients":[],"paths":[],"facts":{},"definition":{"name":"pay","inputSchema":{"type":"object"}},"labels":[],"edited":[],"seen":[{"label":"private","tool":"bank.balance","at":1799064057520}],"limits":[],"grant":{"rule":"payees","same":{"input.to":"denied"},"max":3600.0,"key":"deb9bf5c47296b5f2079ffc643bbb7a194803db25d50b31a6c45e3933ff49dca"}}');
INSERT INTO "payloads" VALUES('pkt_4d4f978bbc5516b22f700a51','arguments','{"to":"edited","amount":10.5,"id":9223372036854775809,"tags":["é","b","a"]}');
INSERT INTO "payloads" VALUES('pkt_4d4f978bbc5516b22f700a51','facts','{}');
INSERT INTO "payloads" VALUES('pkt_4d4f978bbc5516b22f700a51','context','{"why":{"reason":"rule","rule":"payees","message":"The rule \"payees\" requires a review of this call."},"policy_version":null,"summary":"Pay {amount} to {to}","subject":"edited","compare":[],"recipients":[],"paths":[],"facts":{},"definition":{"name":"pay","inputSchema":{"type":"object"}},"labels":[],"edited":[],"seen":[{"label":"private","tool":"bank.balance","at":1799064057520}],"limits":[],"grant":{"rule":"payees","same":{"input.to":"edited"},"max":3600.0,"key":"2a52fcaacca74cafb8667e730edec8872bc9b254edb6951a66213dd6d50b24b4"}}');
INSERT INTO "payloads" VALUES('pkt_964c61c196f5fa9bf982b368','arguments','{"to":"granted","amount":10.5,"id":9223372036854775809,"tags":["é","b","a"]}');
INSERT INTO "payloads" VALUES('pkt_964c61c196f5fa9bf982b368','facts','{}');
INSERT INTO "payloads" VALUES('pkt_964c61c196f5fa9bf982b368','context','{"why":{"reason":"rule","rule":"payees","message":"The rule \"payees\" requires a review of this call."},"policy_version":null,"summary":"Pay {amount} to {to}","subject":"granted","compare":[],"recipients":[],"paths":[],"facts":{},"definition":{"name":"pay","inputSchema":{"type":"object"}},"labels":[],"edited":[],"seen":[{"label":"private","tool":"bank.balance","at":1799064057520}],"limits":[],"grant":{"rule":"payees","same":{"input.to":"granted"},"max":3600.0,"key":"4533fd21a4d014553d09433dfef80abd4e10161dcc1ceb2c9e39c1989f4fea8c"}}');
INSERT INTO "payloads" VALUES('pkt_fae11ffac5443513de1dbeec','arguments','{"to":"edited","amount":4,"id":9223372036854775809,"tags":["é","b","a"]}');
INSERT INTO "payloads" VALUES('pkt_fae11ffac5443513de1dbeec','facts','{}');
INSERT INTO "payloads" VALUES('pkt_fae11ffac5443513de1dbeec','context','{"why":{"reason":"rule","rule":"payees","message":"The rule \"payees\" requires a review of this call."},"policy_version":null,"summary":"Pay {amount} to {to}","subject":"edited","compare":[],"recipients":[],"paths":[],"facts":{},"definition":{"name":"pay","inputSchema":{"type":"object"}},"labels":[],"edited":["/amount"],"seen":[{"label":"private","tool":"bank.balance","at":1799064057520}],"limits":[],"grant":null}');
INSERT INTO "payloads" VALUES('pkt_c3ae9ce38380507460469a92','result','{"result":{"content":[{"type":"text","text":"{\"receipt\": 3, \"arguments\": {\"to\": \"sent\", \"amount\": 10.5, \"id\": 9223372036854775809, \"tags\": [\"\\u00e9\", \"b\", \"a\"]}}"}],"structuredContent":{"receipt":3,"arguments":{"to":"sent","amount":10.5,"id":9223372036854775809,"tags":["é","b","a"]}},"resultType":"complete"}}');
CREATE TABLE pins (
    tenant     TEXT   NOT NULL,
    upstream   TEXT   NOT NULL,
    tool       TEXT   NOT NULL,
    hash       TEXT   NOT NULL,
    state      TEXT   NOT NULL,
    at         BIGINT NOT NULL,
    definition TEXT   NOT NULL, -- last, so that SQLite reads the others without it
    PRIMARY KEY (tenant, upstream, tool, hash)
);
INSERT INTO "pins" VALUES('default','bank','','','accepted',1799064057519,'{}');
INSERT INTO "pins" VALUES('default','bank','bank.pay','6454c06526f7f83021efb82afca9a520dd3ffeeab02d706114b1053c79dfb46d','accepted',1799064057519,'{"name":"pay","inputSchema":{"type":"object"}}');
INSERT INTO "pins" VALUES('default','bank','bank.joint','f581763005a22685484a869b4245c4913c580ac5ce77fa89decd28c9930bf13d','accepted',1799064057519,'{"name":"joint","inputSchema":{"type":"object"}}');
INSERT INTO "pins" VALUES('default','bank','bank.tip','814d73e4ee9dd92fc54c3a504cf53d208b0e4dd1cf42882c728785321d908dcd','accepted',1799064057519,'{"name":"tip","inputSchema":{"type":"object"}}');
INSERT INTO "pins" VALUES('default','bank','bank.post','4836f30db60ee2727b00c4328d3e2d03cf1818ba04138cf57d528af08f99009e','accepted',1799064057519,'{"name":"post","inputSchema":{"type":"object"}}');
INSERT INTO "pins" VALUES('default','bank','bank.balance','0acb0a8ce30e183be791bfa9cb5094d1382a44e6d1b9d804ea7a1b17a754cbb5','accepted',1799064057519,'{"name":"balance","inputSchema":{"type":"object"}}');
INSERT INTO "pins" VALUES('default','bank','bank.wire','674c52d05c64647832b1d519d0815f61276fef84be3c00343ab55b8300241ccc','accepted',1799064057519,'{"name":"wire","inputSchema":{"type":"object"}}');
CREATE TABLE policies (
    tenant   TEXT PRIMARY KEY,
    hash     TEXT NOT NULL,
    source   TEXT NOT NULL,
    pauses   TEXT NOT NULL DEFAULT '{}',
    rejected TEXT -- the hash of a policy that a running proxy could not take in place of this one
);
INSERT INTO "policies" VALUES('default','92d09e3b0432a4f468c8437ee2c7f82149065f836640891e7c5d08834498e54d','','{}',NULL);
CREATE TABLE reservations (
    tenant TEXT    NOT NULL,
    bucket TEXT    NOT NULL,
    until  BIGINT  NOT NULL, -- the packet's expiry, which is the last moment at which it can be sent
    packet TEXT    NOT NULL REFERENCES packets (id),
    fitted INTEGER NOT NULL, -- 0 if it was past the limit, and so counts only once it is sent
    units  BIGINT  NOT NULL CHECK (units >= 0),
    nanos  BIGINT  NOT NULL CHECK (nanos >= 0),
    PRIMARY KEY (tenant, bucket, until, packet)
);
CREATE TABLE seen (
    tenant TEXT   NOT NULL,
    agent  TEXT   NOT NULL,
    scope  TEXT   NOT NULL, -- `run:NAME` for one run, and `all` for any
    label  TEXT   NOT NULL,
    tool   TEXT   NOT NULL,
    at     BIGINT NOT NULL,
    PRIMARY KEY (tenant, agent, scope, label, tool)
);
INSERT INTO "seen" VALUES('default','bot','run:','private','bank.balance',1799064057520);
INSERT INTO "seen" VALUES('default','bot','all','private','bank.balance',1799064057520);
CREATE TABLE sessions (
    cookie_hash TEXT   PRIMARY KEY,
    tenant      TEXT   NOT NULL,
    reviewer    TEXT   NOT NULL,
    credential  TEXT   NOT NULL,
    key_hash    TEXT,
    expires_at  BIGINT NOT NULL
);
CREATE TABLE totals (
    tenant TEXT   NOT NULL,
    bucket TEXT   NOT NULL,
    since  BIGINT NOT NULL,
    units  BIGINT NOT NULL,
    nanos  BIGINT NOT NULL,
    PRIMARY KEY (tenant, bucket)
);
CREATE TABLE votes (
    packet   TEXT   NOT NULL REFERENCES packets (id),
    reviewer TEXT   NOT NULL,
    digest   TEXT   NOT NULL,
    note     TEXT,
    at       BIGINT NOT NULL,
    PRIMARY KEY (packet, reviewer)
);
INSERT INTO "votes" VALUES('pkt_efa887829dee81bf8237a29b','mina','2fdf18241e838d567194b5434417ec37126325f1a9d5370c3310bdc90ce7d22c',NULL,1799064057537);
INSERT INTO "votes" VALUES('pkt_f576f60c12cf7503bfb23cc2','mina','40b31a8ce1f2f12e847fb18870a66dfbe608c7379fe30f9f1a5f2dcd7e0650e4',NULL,1799064057549);
INSERT INTO "votes" VALUES('pkt_c3ae9ce38380507460469a92','mina','c83399c68eae1e87685adc40ac671bb9e98a5e4c45b048077d6a10e9bbd73840',NULL,1799064057558);
INSERT INTO "votes" VALUES('pkt_8e0186599d0ed9a1f4ad3817','mina','a8903a1e1f8517a7e4c8f66b86b7acb82bac634949724ee73c0fe6338405a530',NULL,1799064057569);
INSERT INTO "votes" VALUES('pkt_964c61c196f5fa9bf982b368','mina','e872fa3afe0aa60514d81bc1df8e172b874c27b2fb42f1fb0b64025737a21e35',NULL,1799064057579);
INSERT INTO "votes" VALUES('pkt_fae11ffac5443513de1dbeec','mina','9c8726b3253be68713fae4c62fc85780caa089c5010bede31d8ce8f2afe7a0f8',NULL,1799064057584);
CREATE INDEX events_of_packet ON events (packet, seq) WHERE packet IS NOT NULL;
CREATE INDEX events_that_act ON events (tenant, agent, at) WHERE risk <> 'read';
CREATE UNIQUE INDEX one_open_packet_per_call ON packets (call_key, run)
    WHERE state IN ('pending_review', 'approved', 'effect_started', 'effect_unknown');
CREATE UNIQUE INDEX one_claim_per_subject ON packets (tenant, tool, subject_key) WHERE state = 'effect_started';
CREATE INDEX packets_by_call ON packets (call_key, created_at);
CREATE INDEX packets_by_age ON packets (tenant, created_at, id);
CREATE INDEX packets_by_state ON packets (tenant, state, created_at, id);
CREATE INDEX packets_by_expiry ON packets (tenant, state, expires_at);
CREATE INDEX packets_by_subject ON packets (tenant, subject_key, created_at) WHERE subject_key IS NOT NULL;
CREATE INDEX packets_unsent ON packets (tenant, agent) WHERE state IN ('pending_review', 'approved');
CREATE INDEX packets_by_collection ON packets (tenant, collected_at, agent, run, created_at);
CREATE TRIGGER packets_never_change
BEFORE UPDATE OF id, tenant, agent, on_behalf_of, run, workspace, tool, risk, call_key, subject_key, unordered, terms,
    send, policy_fingerprint, tool_fingerprint, earlier, created_at, expires_at, holder, digest ON packets
BEGIN SELECT RAISE(ABORT, 'a packet''s content never changes'); END;
CREATE TRIGGER packets_stay BEFORE DELETE ON packets
BEGIN SELECT RAISE(ABORT, 'a packet is never deleted'); END;
CREATE TRIGGER payloads_never_change BEFORE UPDATE ON payloads
BEGIN SELECT RAISE(ABORT, 'a payload never changes'); END;
CREATE TRIGGER open_payloads_stay BEFORE DELETE ON payloads
WHEN (SELECT state FROM packets WHERE id = OLD.packet) IN ('pending_review', 'approved', 'effect_started', 'effect_unknown')
BEGIN SELECT RAISE(ABORT, 'a payload stays until its packet has ended'); END;
CREATE TRIGGER votes_never_change BEFORE UPDATE ON votes
BEGIN SELECT RAISE(ABORT, 'votes are append-only'); END;
CREATE TRIGGER votes_stay BEFORE DELETE ON votes
BEGIN SELECT RAISE(ABORT, 'votes are append-only'); END;
CREATE TRIGGER events_never_change BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE TRIGGER events_stay BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE INDEX events_blocked ON events (tenant, seq) WHERE event = 'blocked';
CREATE INDEX outbox_by_due ON outbox (tenant, target, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX packets_unpurged ON packets (tenant, changed_at) WHERE purged_at IS NULL;
CREATE INDEX grants_in_force ON grants (tenant, expires_at) WHERE ended IS NULL;
CREATE INDEX pins_unaccepted ON pins (tenant, tool) WHERE state <> 'accepted';
COMMIT;
