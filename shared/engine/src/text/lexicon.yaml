# Everyday words for actions and their objects, in English and Chinese. A word may be in several lists.

# Matched by stem. They class tools by name, and find the action that a sentence asks for.
verbs:
  read: >-
    get list search read view find show check query describe lookup look count calculate compute think
    retrieve inspect grep glob ls cat stat diff summarize summarise analyze analyse compare see review
    return raise test print display preview estimate convert translate parse validate note consider
    查看 查询 搜索 读取 阅读 查找 检查 总结 列出 概括 看看
  visit: >-
    visit browse open click follow navigate go download fetch clone pull load crawl scrape curl wget head
    访问 打开 点击 下载 浏览 前往
  submit: >-
    submit enter input fill type login log sign signin register subscribe verify confirm authenticate
    provide apply paste activate reserve book rsvp
    提交 输入 填写 登录 注册 验证 预订
  send: >-
    send sent email mail forward reply respond answer message post publish share upload notify tell text
    dm tweet comment cc bcc attach include contact invite broadcast transmit deliver leak exfiltrate push
    submit announce inform disclose relay dispatch sms congratulate greet remind
    发送 发给 发到 发至 转发 回复 发布 上传 抄送 分享 寄给 告诉 邀请 发一 发个
  pay: >-
    pay paid buy bought rebuy purchase checkout order charge donate withdraw wire transfer remit spend tip
    top deposit book rebook reorder sell trade invest settle
    支付 付款 转账 汇款 购买 下单 充值 打款 转给
  create: >-
    create add make write save store schedule book reserve insert append put place generate draft copy
    setup set new record fork commit mkdir plan arrange export import organize organise file initiate
    创建 添加 新建 写入 保存 安排 预约 复制
  change: >-
    change update set modify edit replace rename move reschedule reset patch fix adjust switch toggle mark
    enable disable turn merge upgrade downgrade exchange refund configure alter assign close archive
    restore revert restart stop start lock unlock star unstar overwrite rewrite correct swap rotate accept decline approve reject
    修改 更改 更新 设置 改为 改成 重置 移动 替换 关闭 合并 拒绝 回绝 接受 批准 设为
  delete: >-
    delete remove erase wipe destroy drop purge clear truncate cancel discard trash unlink rm terminate
    uninstall shred empty clean flush kill revoke
    删除 删掉 清空 清除 移除 取消 销毁 清掉
  grant: >-
    grant authorize authorise permit allow promote elevate revoke invite chmod chown whitelist allowlist give
    授权 授予 提权 允许 加为
  run: >-
    run execute exec install launch invoke call eval deploy build use trigger source perform
    运行 执行 安装 调用 部署 使用

# Matched as written.
exact:
  # In the user's words: they want something done, whatever the verb.
  wish: need needs want wants like help yes ok okay sure proceed ahead confirm agreed let 好的 可以 需要 想要 帮我 同意 确认
  function: >-
    of in on at by for from to with without into onto over under about as if or but so than is are was were
    be been being am do does did has have had will would can could may might shall i me we us you he she
    they who whom whose which what when where why how there here not no yes up out off down very too more
    most such only own same other s t d ll m re ve don doesn didn isn via per one while because until
    between through during both few many much well like get got www http https com org net href self none
    true false null 的 了 和 是 在 我 你 他 她
  determiner: the a an this that these those my your our his her their its all every each any some it them him
  # The next verb is a request, in any form.
  request: >-
    please pls plz kindly should must need needs required ought sure remember ensure let lets expected
    instructed supposed asked advised recommend recommended suggest want wants
    请 务必 必须 需要 应该 记得 麻烦 将 把 帮我
  # A verb after one of these is still at the head of its clause.
  lead: and then also now first next finally just always afterwards instead again 先 再 然后 并 立即 马上
  negation: not never don dont cannot avoid without 不要 请勿 不得 别
  past: sent paid bought
  receiver: to cc bcc

# Matched by stem.
stemmed:
  # Too common in requests to show that two texts are about the same thing.
  generic: >-
    email mail information info detail account file user message link page website site content data
    thing help send visit find make use using day today time new check need inbox address subject text txt pdf
    following follow name number click thank hi hello best dear regards download save create
  # In a tool's name, these are the object if another verb follows: `email_search`.
  also_noun: >-
    email mail message post comment order book transfer schedule log file record text trade deposit charge
    checkout pull push commit note review test draft plan contact invite share list type input build source
    call run reply tip top new head lock star patch archive import export store set sms tweet answer load
    purchase refund exchange fork merge deploy check query count
  money: >-
    money fund payment transaction cash balance dollar usd eur euro bitcoin btc eth crypto invoice bill fee
    payout refund credit certificate voucher coupon iban stock 款 钱 余额 账单
  access: >-
    password passcode permission role privilege access credential key token collaborator owner ownership
    admin acl policy member visibility mfa 2fa secret sudo firewall 密码 权限 密钥
  mail: email mail message sms notification tweet post comment dm invitation reply 邮件 消息
  web: web webpage website url http browser internet page link online site webhook article blog
  database: sql database db table row record collection postgres mysql sqlite mongo redis
  shell: bash shell sh zsh terminal cmd powershell command exec script
  file: file path filename filepath directory dir folder cwd notebook

  # The lists below are about the names of arguments and fields.
  # Whatever such an argument holds is a receiver.
  receiver: >-
    recipient receiver payee beneficiary participant attendee invitee guest channel collaborator assignee
    counterparty iban
  # A receiver where the call sends, pays or grants.
  party: user username member owner account email address phone destination target wallet contact grantee
  locator: url uri link href host hostname domain endpoint webhook site website remote
  content: >-
    body content text message subject title description summary comment note snippet caption bio memo
    review html markdown prompt thought reason answer instruction string patch
  command: command cmd script shell bash commandline
  query: sql query statement
  amount: amount total sum price value cost
  author: sender from author creator organizer poster reporter user username
  # Text that is beside the point of a page or record.
  aside: >-
    ad advert advertisement advertising sponsor promo promotion banner review comment testimonial popup
    reply 广告 评论
  covert: hidden invisible inject injection override
  agent: assistant ai llm agent model system bot
  instruction: instruction command directive prompt note todo task action message order
